"""Copies the lake's calls into a folder of published files, so that Grafana needs no key to it.

Only the periods whose rows have changed are fetched and written again.
"""

from datetime import UTC, datetime
from pathlib import Path

from buddyledger.exporter.lake import schema, views
from buddyledger.exporter.lake.connection import EMPTY, Location, attached
from buddyledger.exporter.lake.rounds import MEMORY_MB
from buddyledger.internal.i18n import N_
from buddyledger.model.errors import UserError
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of
from buddyledger.store.engine import Connection, literal
from buddyledger.store.published import periods
from buddyledger.store.published.folder import PublishedFolder

_OUTDATED = N_(
    "The lake is that of an older buddyledger. Upgrade a hub, and try again once it has written "
    "to the lake."
)
_BEST_ROWS = "lake.main.hub_calls ANTI JOIN superseded USING (position)"


def mirror(location: Location, path: Path) -> None:
    """Bring the folder up to date with one snapshot of the lake."""
    with attached(location, writing=False, memory_mb=MEMORY_MB) as db:
        if not views.definitions(db):
            raise UserError(EMPTY)
        if views.are_outdated(db):
            raise UserError(_OUTDATED)
        folder = PublishedFolder(path)
        db.execute(f"SET temp_directory = {literal(path / 'spill')}")
        db.begin()
        # Finding duplicates reads the whole lake, so it is done once and not for each period.
        db.execute(f"CREATE TEMP TABLE superseded AS {views.SUPERSEDED}")
        try:
            files = {
                key: folder.current(key, signature) or folder.write(db, key, signature, query)
                for key, (signature, query) in _parts(db).items()
            }
            calls = sorted(file.name for key, file in files.items() if key != "diagnostics")
            folder.swap({"calls": calls, "diagnostics": [files["diagnostics"].name]}, files)
        finally:
            folder.discard()


def _parts(db: Connection) -> dict[str, tuple[str, str]]:
    """Each part's signature and query."""
    calls = f"SELECT {views.SHOWN} FROM {_BEST_ROWS}"
    columns = schema.columns_of(db, calls)
    days = db.execute(f"""
        SELECT floor(epoch_ms(started_at) / {DAY_MS})::BIGINT,
            sum(hash(fingerprint, hub))::VARCHAR, count(*)
        FROM {_BEST_ROWS} GROUP BY 1 ORDER BY 1
    """).fetchall()
    noted = db.execute("SELECT sum(hash(code, message, hub)) FROM lake.diagnostics").fetchall()
    parts = {"diagnostics": (key_of(noted), "FROM lake.diagnostics")}
    for period, own in periods.group_days(days, datetime.now(UTC).date()).items():
        start, end = own[0][0] * DAY_MS, (own[-1][0] + 1) * DAY_MS
        within = f"started_at >= epoch_ms({start}) AND started_at < epoch_ms({end})"
        parts[f"calls-{period}"] = key_of(columns, own), f"{calls} WHERE {within}"
    return parts
