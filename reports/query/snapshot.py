"""Which published files a reader sees."""

from buddyledger.reports.totals import fetch
from buddyledger.store.engine import Connection


def only_user_of(db: Connection) -> str | None:
    """The user to whose rows this connection is limited."""
    user: str | None = fetch(db, "SELECT getvariable('only_user') AS name")[0]["name"]
    return user


def snapshot_of(db: Connection) -> str:
    """Published files never change, so equal names mean equal answers for one reader."""
    seen = "concat(getvariable('files'), getvariable('only_user'))"
    return str(fetch(db, f"SELECT md5({seen}) AS names")[0]["names"])
