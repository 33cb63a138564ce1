"""The writer's work: taking batches, scanning, finishing what was begun, and publishing."""

import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence

from buddyledger.localsources.discovery import Listing, discover
from buddyledger.localsources.repositories import locate
from buddyledger.model.records import Batch
from buddyledger.pipeline import forgetting, rebuilding
from buddyledger.pipeline.bulk_load import bulk_load
from buddyledger.pipeline.config import Config
from buddyledger.pipeline.handed_windows import take_handed_windows
from buddyledger.pipeline.ingest import BATCH_RECORDS, ingest
from buddyledger.pipeline.preparing import Part
from buddyledger.pipeline.progress import Progress
from buddyledger.pipeline.scanning import Scanner
from buddyledger.sdk.client import Root
from buddyledger.store import layout
from buddyledger.store.ledger import FORGETTING, REBUILDING, Ledger
from buddyledger.store.machine import machine_id
from buddyledger.store.published.publish import publish
from buddyledger.store.staging import clear_staging
from buddyledger.store.tables import changes, inbox, repositories, windows
from buddyledger.store.tables.forget_queue import enqueue_before


class Pipeline:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self.config, self.ledger = config, ledger
        self.machine = machine_id(config.folder)
        self.unpublished = True
        self.unfinished = False  # Whether `advance` has steps left, as far as is known.
        self.changes: changes.Changes | None = None  # Of the last rebuild.
        # By outcome and source, for the sidecar's own metrics.
        self.counts: Counter[tuple[str, str]] = Counter()
        self.scanner = Scanner(ledger, self.machine, self.take)

    def take(self, batch: Batch, parts: Sequence[Part] = ()) -> int:
        """Store a batch, wholly or not at all. Returns the number of new observations."""
        with self.ledger.transaction():
            return self._take(batch, parts).total()

    def take_imported(self, batch: Batch) -> Counter[str]:
        """Store a batch as `take` does. Returns the number of new observations for each path."""
        with self.ledger.transaction():
            return self._take(batch)

    def _take(self, batch: Batch, parts: Sequence[Part] = ()) -> Counter[str]:
        self.unpublished = True
        self.ledger.save_progress(batch)
        windows.add(self.ledger, batch.windows)
        policy, seen_through = self.config.policy, self.ledger.last_arrival()
        stored, left = bulk_load(self.ledger, parts, policy) if parts else (Counter(), [])
        admitted = list(filter(policy.admits, left + batch.observations))
        by_path = Counter({"": stored.total()})  # The parts are stored in bulk, as columns.
        for start in range(0, len(admitted), BATCH_RECORDS):
            new = ingest(self.ledger, admitted[start : start + BATCH_RECORDS], policy)
            stored.update([observation.source for observation in new])
            by_path.update([observation.path or "" for observation in new])
        repositories.update(self.ledger, locate, seen_through)
        self.counts.update({("stored", source): count for source, count in stored.items()})
        return by_path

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
            count = rebuilding.step_size(self.ledger, BATCH_RECORDS, self.config.memory_mb)
            self.changes = rebuilding.step(self.ledger, policy, count)
        elif forgetting.step(self.ledger, policy):
            for name in layout.RESULTS:
                (self.config.folder / name).unlink(missing_ok=True)
            self.scanner.reload_cursors()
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
        started, skipped = time.perf_counter(), self.counts["skipped", "file"]
        listing = listing or discover(self.config.places(roots))
        listed = Progress(listing_seconds=time.perf_counter() - started)
        for progress in self.scanner.scan(self.config, listing, listed):
            self.unpublished |= bool(progress.recovered)
            if progress.skipped:
                self.counts["skipped", "file"] = skipped + progress.skipped
            yield progress

    def publish(self, *, anew: bool = False) -> bool:
        """Publish, unless the calls are half built. Returns whether it did."""
        config = self.config
        clear_staging(config.folder)
        self.ledger.limit_memory(config.memory_mb)
        if self._look_for_work():
            return False
        with self.ledger.transaction():
            repositories.update(self.ledger, locate, self.ledger.last_arrival())
        take_handed_windows(self.ledger, config.folder, config.policy)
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
