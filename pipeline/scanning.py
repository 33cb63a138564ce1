"""Reading the clients' files into the store: which have changed, and how much goes in a commit."""

import time
from collections.abc import Callable, Generator, Sequence
from functools import partial

from buddyledger.internal.files import printable
from buddyledger.localsources.discovery import Listing
from buddyledger.localsources.scan import Scan
from buddyledger.model.errors import BAD_DETAIL, CLIENT_FAULT
from buddyledger.model.records import Batch, FileState
from buddyledger.pipeline.config import Config
from buddyledger.pipeline.ingest import BATCH_RECORDS
from buddyledger.pipeline.preparing import Part, prepare
from buddyledger.pipeline.progress import Progress
from buddyledger.store.ledger import Ledger
from buddyledger.store.opening import ROW_GROUP

# A commit that fills a row group is written once, and a smaller one to the log first. Its second
# group must be over half full, or DuckDB merges it with the next commit's and writes both again.
_COMMIT_ROWS = ROW_GROUP * 8 // 5
COMMIT_SECONDS = 4.0  # A slow scan commits after this long all the same.
_ACCESS_CODES = ("unreadable", "not_listed", CLIENT_FAULT)
_SPARE_CURSORS = 1000


class Scanner:
    """Scans for one ledger. `take` commits a batch, and counts its new observations."""

    def __init__(
        self, ledger: Ledger, machine: str, take: Callable[[Batch, Sequence[Part]], int]
    ) -> None:
        self._ledger, self._machine, self._take = ledger, machine, take
        # Not the whole cursors, whose readers' state an idle sidecar has no use for.
        self._files: dict[str, FileState] | None = None
        self._inaccessible: set[str] = set()
        self.listed: str | None = None  # The key of a listing whose files are all stored.
        self.read_at: float | None = None  # What the files held at this time is stored.

    def reload_cursors(self) -> None:
        """Make the next scan load the files' states again, as it must after cursors are gone."""
        self._files = self.listed = None

    def scan(
        self, config: Config, listing: Listing, progress: Progress
    ) -> Generator[Progress, None, None]:
        """Read what is new. Yields between batches, where the caller may do other work or stop."""
        if self._files is None:
            self._files = self._ledger.file_states()
            self._inaccessible = self._ledger.paths_with(*_ACCESS_CODES)
        files, listed_at, reconcile = self._files, time.time(), partial(prepare, config.policy)
        scan = Scan(listing.files, files, self._ledger.cursors, self._machine, reconcile)
        if scan.files:
            self.listed = None
        progress.total = scan.total
        failing: set[str] = set()
        parts: list[Part] = []
        pending, started = Batch(diagnostics=list(listing.problems)), time.monotonic()
        for batch, part in scan:
            pending.extend(batch)
            parts += [part] if part else []
            progress.done = scan.done
            rows = sum(len(part.rows.observations) for part in parts)
            is_full = rows >= _COMMIT_ROWS or len(pending) >= BATCH_RECORDS
            if is_full or time.monotonic() - started > COMMIT_SECONDS:
                files |= self._commit(pending, parts, progress, failing)
                pending, parts, started = Batch(), [], time.monotonic()
            yield progress
        files |= self._commit(pending, parts, progress, failing)
        if recovered := self._inaccessible - failing:
            with self._ledger.transaction():
                self._ledger.drop_diagnostics(list(recovered), *_ACCESS_CODES)
            progress.recovered = len(recovered)
        self._inaccessible, self.listed = failing, None if failing else listing.key()
        if progress.files or self.read_at is None:
            self.read_at = listed_at
        if len(files) > 2 * len(listing.files) + _SPARE_CURSORS:
            # Clients delete old files by the thousand. One that comes back is just read again.
            self._ledger.drop_cursors(
                list(files.keys() - {printable(f.path) for f in listing.files})
            )
            self.reload_cursors()
        yield progress

    def _commit(
        self, batch: Batch, parts: Sequence[Part], progress: Progress, failing: set[str]
    ) -> dict[str, FileState]:
        """Store a batch, and return its files' states. Adds unreadable paths to `failing`."""
        found = batch.diagnostics
        progress.diagnostics += len(found)
        failing.update(d.path for d in found if d.path and d.code in _ACCESS_CODES)
        # A file that stays unreadable must not cost a commit every time it is tried.
        known = self._inaccessible
        batch.diagnostics = [d for d in found if d.code not in _ACCESS_CODES or d.path not in known]
        if batch:
            progress.observations += self._take(batch, parts)
            progress.files += sum(bool(cursor.stamp) for cursor in batch.cursors)
            progress.skipped += sum(d.code != BAD_DETAIL for d in batch.diagnostics)
        return {cursor.path: cursor.state for cursor in batch.cursors}
