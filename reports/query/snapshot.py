"""Which published files a reader sees."""

from buddyledger.store.engine import Connection


def only_user_of(db: Connection) -> str | None:
    """The user to whose rows this connection is limited."""
    ((user,),) = db.execute("SELECT getvariable('only_user')").fetchall()
    return None if user is None else str(user)


def is_lake(db: Connection) -> bool:
    """Whether the calls come from a lake, which lacks all that stays on a machine."""
    return db.execute("SELECT getvariable('files') IS NULL").fetchall() == [(True,)]


def snapshot_of(db: Connection) -> str:
    """A digest of the files and the reader. Files never change, so it settles every result."""
    seen = "concat(getvariable('files'), getvariable('only_user'))"
    ((digest,),) = db.execute(f"SELECT md5({seen})").fetchall()
    return str(digest)
