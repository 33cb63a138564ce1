"""Keeps the lake's size and its number of files in proportion to the calls that it holds."""

from buddyledger.exporter.lake.schema import schema_of
from buddyledger.exporter.lake.sync import NOW, PURGE, note
from buddyledger.store.engine import Connection, literal

EVERY_SECONDS = 3600
# How long a query may go on reading a snapshot, or a hub writing a file that it has yet to commit.
GRACE_SECONDS = 3600
# A larger file is left as it is, which bounds how often a call is written again.
_SMALL_BYTES = 8 * 2**20
# A file is rewritten once this share of its rows is deleted: one row of a small file, say.
_DELETED_SHARE = 0.001
# A forgotten call must leave its file, however large that is.
_ANY_SHARE = 1e-9


def tidy_if_due(db: Connection, hub: str) -> None:
    """Tidy once an hour. The hub's schema must be in use.

    The time is noted first, so that a failure is not repeated in every round.
    """
    since = f"abs(epoch({NOW} - synced_at))"
    if not db.execute(f"FROM syncs WHERE part = 'upkeep' AND {since} < {EVERY_SECONDS}").fetchall():
        note(db, hub, "upkeep")
        tidy(db, hub)


def tidy(db: Connection, hub: str, grace_seconds: float = GRACE_SECONDS) -> None:
    # Only its own tables: compacting another hub's would make that hub's write fail.
    schema = literal(schema_of(hub))
    db.execute(f"CALL ducklake_flush_inlined_data('lake', schema_name => {schema})")
    must_purge = db.execute(f"FROM {schema_of(hub)}.syncs WHERE part = '{PURGE}'").fetchall()
    share = _ANY_SHARE if must_purge else _DELETED_SHARE
    for table in ("own_calls", "own_diagnostics", "syncs"):
        own = f"'lake', '{table}', schema => {schema}"
        # A file with deleted rows is never merged, so it is rewritten without them first.
        db.execute(f"CALL ducklake_rewrite_data_files({own}, delete_threshold => {share})")
        db.execute(f"CALL ducklake_merge_adjacent_files({own}, max_file_size => {_SMALL_BYTES})")
    if must_purge:
        db.execute(f"DELETE FROM {schema_of(hub)}.syncs WHERE part = '{PURGE}'")
    old = f"older_than => now() - to_seconds({grace_seconds})"
    for step in ("expire_snapshots", "cleanup_old_files", "delete_orphaned_files"):
        db.execute(f"CALL ducklake_{step}('lake', {old})")
