"""Which published files a reader sees."""

from buddyledger.reports.totals import fetch
from buddyledger.store.engine import Connection


def snapshot_of(db: Connection) -> str:
    """Published files never change, so equal names mean equal answers."""
    return str(fetch(db, "SELECT md5(getvariable('files')::VARCHAR) AS names")[0]["names"])
