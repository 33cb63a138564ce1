"""Takes in another store's records, as from another machine's backup.

They enter like any others, so history that both machines hold counts once.
"""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from buddyledger.model.records import Batch
from buddyledger.model.tombstones import BarredKey
from buddyledger.pipeline.config import Config
from buddyledger.pipeline.ingest import BATCH_RECORDS
from buddyledger.pipeline.pipeline import Pipeline
from buddyledger.pipeline.reconciling import reconcile
from buddyledger.pipeline.suppress_forgotten import suppress_forgotten
from buddyledger.store.ledger import FORGETTING, Ledger
from buddyledger.store.opening import open_ledger
from buddyledger.store.search.working_set import WorkingSet
from buddyledger.store.tables import outbox, tombstones


def prepare_copy(folder: Path, config: Config) -> None:
    """Bring a copy of a store to the current format, and finish what it had acknowledged."""
    with closing(open_ledger(folder, config.memory_mb)) as ledger:
        policy = config.policy.admitting_all()
        pipeline = Pipeline(config._replace(folder=folder, policy=policy), ledger)
        pipeline.take_inbox()
        if FORGETTING in ledger.facts():
            pipeline.catch_up()


def merge_store(pipeline: Pipeline, folder: Path) -> Iterator[int]:
    """Take in the copy that `prepare_copy` made. Yields each batch's number of new observations."""
    ledger = pipeline.ledger
    with closing(open_ledger(folder, pipeline.config.memory_mb)) as other:
        for keys in tombstones.all_barred(other, BATCH_RECORDS):
            with ledger.transaction():
                _keep_forgotten(pipeline, other, keys)
            yield 0
        with ledger.transaction():
            outbox.copy_marks(other, ledger)
        for start in range(0, other.last_arrival(), BATCH_RECORDS):
            observations = other.observations_after(start, BATCH_RECORDS)
            for observation in observations:
                observation.arrival = 0
            ledger.copy_folders(other, {o.folder for o in observations if o.folder})
            yield pipeline.take(Batch(observations))
        ledger.drop_all_unused_folders()


def _keep_forgotten(pipeline: Pipeline, other: Ledger, keys: list[BarredKey]) -> None:
    """Bar the keys that `other` forgot, and copy their tombstones. No call here is deleted."""
    ledger, policy = pipeline.ledger, pipeline.config.policy
    lookups = {key.lookup for key in keys}
    lookups -= ledger.stored_among(lookups) | tombstones.barred_among(ledger, lookups).keys()
    if not lookups:
        return
    tombstones.bar(ledger, [key for key in keys if key.lookup in lookups])
    working = WorkingSet(ledger)
    working.load(lookups)
    imported = set(tombstones.with_lookups(other, lookups))
    working.tombstones |= imported
    outcome = reconcile(working, policy)
    # A tombstone deletes the record that it pairs with, so one with a partner here is left out.
    while paired := imported.intersection(t for _, e in outcome.forgotten for t in e.tombstones):
        working.tombstones -= paired
        outcome = reconcile(working, policy)
    outcome = suppress_forgotten(working, policy, outcome, set())
    working.save(outcome.candidates, outcome.calls)
