"""Keeps the lake's size and its number of files in proportion to the calls that it holds."""

from buddyledger.exporter.lake_sync import NOW
from buddyledger.store.engine import Connection, literal

EVERY_SECONDS = 3600
# How long a query may go on reading a snapshot, or a hub writing a file that it has yet to commit.
GRACE_SECONDS = 3600
# A larger file is left as it is, which bounds how often a call is written again.
_SMALL_FILE_BYTES = 8 * 2**20
# One revised call in a minute's file is enough, and a few in a large file are not.
_DELETED_SHARE = 0.001


def claim_turn(db: Connection, hub: str) -> bool:
    """One hub's upkeep serves all. Two that start together only waste some work."""
    since = f"abs(epoch({NOW} - synced_at))"
    if db.execute(f"FROM syncs WHERE part = 'upkeep' AND {since} < {EVERY_SECONDS}").fetchall():
        return False
    db.execute(f"INSERT INTO syncs VALUES ({literal(hub)}, 'upkeep', NULL, {NOW})")
    return True


def tidy(db: Connection, grace_seconds: float = GRACE_SECONDS) -> None:
    old = f"older_than => now() - to_seconds({grace_seconds})"
    # Deleting comes first, because compacting fails when a hub revises a call meanwhile.
    for statement in (
        f"CALL ducklake_expire_snapshots('lake', {old})",
        f"CALL ducklake_cleanup_old_files('lake', {old})",
        f"CALL ducklake_delete_orphaned_files('lake', {old})",
        "DELETE FROM syncs WHERE rowid NOT IN (SELECT max(rowid) FROM syncs GROUP BY hub, part)",
        "CALL ducklake_flush_inlined_data('lake')",
        # A file with deleted rows is never merged, so it is rewritten without them first.
        f"CALL ducklake_rewrite_data_files('lake', delete_threshold => {_DELETED_SHARE})",
        f"CALL ducklake_merge_adjacent_files('lake', max_file_size => {_SMALL_FILE_BYTES})",
    ):
        db.execute(statement)
