"""Keeping each folder's repository up to date, and what follows when one changes."""

from collections.abc import Callable, Collection, Iterable, Mapping

from buddyledger.model.records import Call, Observation
from buddyledger.store import rows
from buddyledger.store.ledger import FORGETTING, LOCATED, REBUILDING, Ledger
from buddyledger.store.tables import folders

_Repositories = Mapping[str, str | None]  # By folder.
# Given every folder's repository as last found, and the folders to look up, finds them all.
Locate = Callable[[_Repositories, Collection[str]], _Repositories]


def update(ledger: Ledger, locate: Locate, seen_through: int) -> None:
    """Look up the new folders, or after a rebuild all. Call this within a transaction.

    Observations up to the arrival `seen_through` may have been published or forwarded already.
    """
    db, facts = ledger.db, ledger.facts()
    # A rebuild goes through the observations by the numbers that they had when it began.
    if REBUILDING in facts or FORGETTING in facts:
        ledger.drop_fact(LOCATED)  # The forwarder then waits until the folders are looked up.
        return
    if LOCATED not in facts:
        folders.drop_all_unused(db)
        ledger.set_fact(LOCATED, "")
    elif not db.execute("FROM folders WHERE repository IS NULL LIMIT 1").fetchall():
        return
    stored = dict(db.execute("SELECT folder, repository FROM folders").fetchall())
    unseen = {folder for folder, one in stored.items() if one is None or LOCATED not in facts}
    found = locate({folder: one or None for folder, one in stored.items()}, unseen)
    changed = {folder: one or "" for folder, one in found.items() if (one or "") != stored[folder]}
    if not changed:
        return
    before = folders.renamed_projects(db)
    with rows.as_table(db, {"folder": list(changed), "found": list(changed.values())}):
        db.execute(
            "UPDATE folders SET repository = found FROM batch WHERE folders.folder = batch.folder"
        )
    after = folders.renamed_projects(db)
    renamed = [folder for folder in changed if before.get(folder) != after.get(folder)]
    forwards = any(name.startswith("forward observations ") for name in facts)
    sent_again = forwards and renamed and _renumber(ledger, renamed, seen_through)
    if sent_again or any(stored[folder] is not None for folder in changed):
        ledger.touch_all()


def name_projects(ledger: Ledger, records: Iterable[Observation | Call]) -> None:
    """Give records that leave the machine their repository's name. Their folder stays behind."""
    projects = folders.renamed_projects(ledger.db)
    for record in records:
        record.project = projects.get(record.folder or "", record.project)


def _renumber(ledger: Ledger, renamed: list[str], seen_through: int) -> int:
    """Give these folders' observations new arrival numbers, so that a hub learns their project."""
    with rows.as_table(ledger.db, {"folder": renamed}):
        ((count,),) = ledger.db.execute(f"""
            UPDATE observations SET arrival = {ledger.last_arrival()} + place FROM (
                SELECT arrival AS old, row_number() OVER (ORDER BY arrival) AS place
                FROM observations SEMI JOIN batch USING (folder) WHERE arrival <= {seen_through}
            ) WHERE arrival = old
        """).fetchall()
    return len(ledger.take_arrivals(count))
