"""Keeps a query to the files of its range. Opening the others is most of a short query's time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, time

from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection, literals
from buddyledger.store.published import periods
from buddyledger.store.published.views import TABLES


@contextmanager
def narrowed(db: Connection, selection: Selection | None) -> Iterator[None]:
    """Within the block, `calls` and `uncounted` may lack calls outside the selection's range."""
    selection = selection or Selection()
    paths = _paths(db) if selection.since or selection.until else []
    # A view takes its columns from a file, so one always stays.
    kept = [path for path in paths if _may_hold(path, selection)] or paths[:1]
    if len(kept) == len(paths):
        yield
        return
    others = (f"{table} := getvariable('files').{table}" for table in TABLES if table != "calls")
    db.execute(f"""SET VARIABLE all_files = getvariable('files');
        SET VARIABLE files = struct_pack(calls := [{literals(kept)}], {", ".join(others)})""")
    try:
        yield
    finally:
        import duckdb  # Here, because a repeated report does without it.

        # A generator that was abandoned within the block may outlive its connection.
        with suppress(duckdb.ConnectionException):
            db.execute("SET VARIABLE files = getvariable('all_files')")


def _paths(db: Connection) -> list[str]:
    """The files that `calls` reads. There are none where the calls come from a lake."""
    ((files,),) = db.execute("SELECT getvariable('files')").fetchall()
    return list(files["calls"]) if files else []


def _may_hold(path: str, selection: Selection) -> bool:
    period = path.rpartition("/calls-")[2].partition(".")[0]
    if period == periods.NO_PERIOD:
        return True
    start, end = (datetime.combine(day, time(), UTC) for day in periods.bounds(period))
    since, until = selection.since, selection.until
    return (since is None or since < end) and (until is None or start < until)
