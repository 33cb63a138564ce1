"""The writer's work: taking batches, scanning, finishing what was begun, and publishing."""

import time
from collections import Counter
from collections.abc import Generator, Iterator

from buddyledger.internal.files import printable
from buddyledger.localsources.discovery import Listing, discover
from buddyledger.localsources.scan import Scan
from buddyledger.model.errors import BAD_DETAIL
from buddyledger.model.records import Batch, FileState, Observation
from buddyledger.pipeline import forgetting, rebuilding
from buddyledger.pipeline.config import Config
from buddyledger.pipeline.ingest import ingest
from buddyledger.pipeline.progress import Progress
from buddyledger.sdk.client import Root
from buddyledger.store import layout
from buddyledger.store.ledger import FORGETTING, REBUILDING, Ledger
from buddyledger.store.machine import machine_id
from buddyledger.store.published.publish import publish
from buddyledger.store.staging import clear_staging
from buddyledger.store.tables import changes, inbox
from buddyledger.store.tables.forget_queue import enqueue_before

BATCH_RECORDS = 10_000  # How many are reconciled at once.
# A scan commits after this long, or this many records. DuckDB writes a large commit only once.
COMMIT_SECONDS = 1.0
COMMIT_RECORDS = 40_000
_ACCESS_CODES = ("unreadable", "not_listed")
_SPARE_CURSORS = 1000


class Pipeline:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self.config, self.ledger = config, ledger
        self.machine = machine_id(config.folder)
        self.unpublished = True
        self.unfinished = False  # Whether `advance` has steps left, as far as is known.
        self.changes: changes.Changes | None = None  # Of the last rebuild.
        self.read_at: float | None = None  # What the files held at this time is stored.
        # By outcome and source, for the sidecar's own metrics.
        self.counts: Counter[tuple[str, str]] = Counter()
        # Not the whole cursors, whose readers' state an idle sidecar has no use for.
        self._files: dict[str, FileState] | None = None
        self._inaccessible: set[str] = set()

    def take(self, batch: Batch) -> int:
        """Store a batch, wholly or not at all. Returns the number of new observations."""
        with self.ledger.transaction():
            added = self._take(batch)
        if self._files is not None:
            self._files |= {cursor.path: cursor.state for cursor in batch.cursors}
        return added

    def _take(self, batch: Batch) -> int:
        self.unpublished = True
        self.ledger.save_progress(batch)
        policy = self.config.policy
        stored: Counter[str] = Counter()
        for part in _by_sessions(list(filter(policy.admits, batch.observations))):
            stored.update([o.source for o in ingest(self.ledger, part, policy)])
        self.counts.update({("stored", source): count for source, count in stored.items()})
        return stored.total()

    def take_inbox(self) -> None:
        """Reconcile the exports that wait, by the settings as they are now."""
        rebuilding.begin(self.ledger, self.config.policy, only_if_outdated=True)
        last = inbox.last_number(self.ledger)
        while last and (oldest := inbox.oldest(self.ledger, last, BATCH_RECORDS)):
            with self.ledger.transaction():
                self._take(oldest[1])
                inbox.remove(self.ledger, oldest[0])

    def advance(self) -> bool:
        """Take one step of rebuilding or forgetting. Returns whether there was one to take."""
        if not self._look_for_work():
            return False
        self.unpublished = True
        policy = self.config.policy
        # The settings may have changed since the last step.
        rebuilding.begin(self.ledger, policy, only_if_outdated=True)
        if REBUILDING in self.ledger.facts():
            self.changes = rebuilding.step(self.ledger, policy, BATCH_RECORDS)
        elif (dropped := forgetting.step(self.ledger, policy)) is not None:
            for name in layout.RESULTS:
                (self.config.folder / name).unlink(missing_ok=True)
            for path in dropped:
                (self._files or {}).pop(path, None)
        return True

    def _look_for_work(self) -> bool:
        self.unfinished = not self.ledger.facts().keys().isdisjoint((REBUILDING, FORGETTING))
        if not self.unfinished and (cutoff_ms := self.config.retention_cutoff_ms()):
            self.unfinished = enqueue_before(self.ledger, self.config.policy, cutoff_ms)
        return self.unfinished

    def work(self) -> Iterator[None]:
        """Finish what a crash, an upgrade, a command or the settings have left to do.

        Yields between steps, where the caller may do other work or stop.
        """
        self.take_inbox()
        while self.advance():
            yield

    def catch_up(self) -> None:
        for _ in self.work():
            pass

    def scan(
        self, roots: list[Root], listing: Listing | None = None
    ) -> Generator[Progress, None, None]:
        """Read what is new. Yields between batches, where the caller may do other work or stop."""
        if self._files is None:
            self._files = self.ledger.file_states()
            self._inaccessible = self.ledger.paths_with(*_ACCESS_CODES)
        started = time.perf_counter()
        listing = listing or discover(self.config.places(roots))
        scan, listed_at = (
            Scan(listing.files, self._files, self.ledger.cursors, self.machine),
            time.time(),
        )
        progress = Progress(total=scan.total, listing_seconds=time.perf_counter() - started)
        failing: set[str] = set()
        pending, started = Batch(diagnostics=listing.problems), time.monotonic()
        for batch in scan:
            pending.extend(batch)
            progress.done = scan.done
            if len(pending) >= COMMIT_RECORDS or time.monotonic() - started > COMMIT_SECONDS:
                self._take_scanned(pending, progress, failing)
                pending, started = Batch(), time.monotonic()
            yield progress
        self._take_scanned(pending, progress, failing)
        if recovered := self._inaccessible - failing:
            with self.ledger.transaction():
                self.ledger.drop_diagnostics(list(recovered), *_ACCESS_CODES)
            self.unpublished = True
        self._inaccessible = failing
        if progress.files or self.read_at is None:
            self.read_at = listed_at
        if len(self._files) > 2 * len(listing.files) + _SPARE_CURSORS:
            self._drop_cursors(self._files.keys() - {printable(f.path) for f in listing.files})
        yield progress

    def _take_scanned(self, batch: Batch, progress: Progress, failing: set[str]) -> None:
        failing.update(d.path for d in batch.diagnostics if d.path and d.code in _ACCESS_CODES)
        progress.diagnostics += len(batch.diagnostics)
        # A file that stays unreadable must not cost a commit every time it is tried.
        batch.diagnostics = [
            d
            for d in batch.diagnostics
            if d.code not in _ACCESS_CODES or d.path not in self._inaccessible
        ]
        if batch:
            progress.observations += self.take(batch)
            progress.files += sum(bool(cursor.stamp) for cursor in batch.cursors)
            self.counts["skipped", "file"] += sum(d.code != BAD_DETAIL for d in batch.diagnostics)

    def _drop_cursors(self, paths: set[str]) -> None:
        """Clients delete old files by the thousand. One that comes back is just read again."""
        self.ledger.drop_cursors(list(paths))
        self._files = None

    def publish(self, *, anew: bool = False) -> bool:
        """Returns whether it published. While the calls are half built, the last snapshot stays."""
        config = self.config
        clear_staging(config.folder)
        self.ledger.allow_for_deletions(config.memory_mb)
        if self._look_for_work():
            return False
        pricing = config.pricing()
        publish(
            self.ledger,
            config.folder / layout.PUBLISHED,
            pricing,
            config.attributes,
            config.user_attributes,
            anew=anew,
        )
        self.unpublished = False
        return True


def _by_sessions(observations: list[Observation]) -> Iterator[list[Observation]]:
    """Parts of about `BATCH_RECORDS`, cut between sessions so that few records are paired twice."""
    start = 0
    while start < len(observations):
        stop, latest = start + BATCH_RECORDS, min(start + 2 * BATCH_RECORDS, len(observations))
        while stop < latest and observations[stop].session_id == observations[stop - 1].session_id:
            stop += 1
        yield observations[start:stop]
        start = stop
