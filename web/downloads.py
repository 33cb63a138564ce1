"""The page's tables as CSV files, with all their pages and the terminal's columns."""

from collections.abc import Iterable, Sequence
from datetime import UTC

from msgspec.structs import replace

from buddyledger.model.errors import UserError
from buddyledger.reports import Connection, calls
from buddyledger.reports.coverage import coverage
from buddyledger.reports.formats import as_csv, table_of
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.periods import on_the_clock
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.sessions import list_sessions, whole_sessions
from buddyledger.reports.unit_columns import full_table, unit_table
from buddyledger.reports.usage import Usage, usage
from buddyledger.web import sorting
from buddyledger.web.parameters import BadParameter, Parameters, days_of

# The file is built in the sidecar's memory.
MOST_ROWS = 20_000
_OF_A_SESSION = (
    "session",
    "first_user",
    "main_project",
    "main_product",
    "started_at",
    "last_call_at",
)
_Table = tuple[Sequence[str], Iterable[Iterable[object]]]


def download(db: Connection, asked: Parameters) -> tuple[str, bytes]:
    """The file's name and content."""
    if asked.table is None:
        raise UserError("Name a table: sessions, calls, coverage, or a name that --by takes.")
    build = {"calls": _calls, "sessions": _sessions, "coverage": _coverage}.get(asked.table)
    table = build(db, asked) if build else _groups(db, asked, asked.table)
    first, last = days_of(asked)
    days = f"{first}-to-{last}" if first else f"until-{last}"
    return f"buddyledger-{asked.table}-{days}.csv", as_csv(*table)


def _calls(db: Connection, asked: Parameters) -> _Table:
    _check_size(calls.count_rows(db, asked.selection))
    page = sorting.of_calls(replace(asked, page=1), MOST_ROWS)
    rows = calls.list_calls(db, asked.selection, page)
    preferences = asked.selection.preferences
    zone = preferences.zone
    for call in rows:
        call.local_time = on_the_clock(call.started_at, zone).isoformat(" ", "seconds")
        call.started_at = call.started_at.replace(tzinfo=UTC)
    if asked.unit == "tokens":
        return full_table(rows, ["call_id"], preferences)
    return unit_table(rows, [], asked.unit, preferences, per_call=True)


def _sessions(db: Connection, asked: Parameters) -> _Table:
    """As on the screen, a session has its true start, also if its first calls are not selected."""
    selection, zone = asked.selection, asked.selection.preferences.zone
    found = list_sessions(db, selection, sorting.of_sessions(replace(asked, page=1), MOST_ROWS))
    _check_size(found.groups)
    ids = [session for row in found.rows if (session := row.dimensions["session"])]
    wholes = whole_sessions(db, selection, ids)
    for row in found.rows:
        start = wholes.get(row.dimensions["session"], row).started_at
        row.started_at = start and on_the_clock(start, zone)
        row.last_call_at = row.last_call_at and on_the_clock(row.last_call_at, zone)
    return _in_unit(found.rows, found.total, _OF_A_SESSION, asked)


def _coverage(db: Connection, asked: Parameters) -> _Table:
    found = coverage(db, asked.selection)
    return table_of(found.rows, ["sources", *flatten(found.total)])


def _groups(db: Connection, asked: Parameters, dimension: str) -> _Table:
    found = usage(db, asked.selection, [dimension], Page(MOST_ROWS), UNITS[asked.unit])
    _check_size(found.groups)
    return _in_unit(found.rows, found.total, [dimension], asked)


def _in_unit(rows: Sequence[Usage], total: Usage, keys: Sequence[str], asked: Parameters) -> _Table:
    """Tokens are the default, so as a report without `--unit` they give every column."""
    preferences = asked.selection.preferences
    if asked.unit == "tokens":
        return full_table(rows, [keys[0], *flatten(total)], preferences)
    return unit_table(rows, keys, asked.unit, preferences, per_call=False)


def _check_size(rows: int) -> None:
    if rows > MOST_ROWS:
        message = (
            f"A download holds at most {MOST_ROWS:,} rows. Choose a shorter range, or use "
            "`buddyledger report --format csv`."
        )
        raise BadParameter("size", f"{MOST_ROWS:,}", message)
