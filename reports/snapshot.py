"""Which published files a reader sees."""

from buddyledger.reports.totals import fetch
from buddyledger.store.engine import Connection


def snapshot_of(db: Connection) -> str:
    """Published files never change, so equal names mean equal answers for one reader."""
    seen = "concat(getvariable('files'), getvariable('only_user'))"
    return str(fetch(db, f"SELECT md5({seen}) AS names")[0]["names"])
