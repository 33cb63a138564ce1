"""The page's tables as CSV files, with all their pages and the terminal's columns."""

from msgspec.structs import replace

from buddyledger.model.errors import UserError
from buddyledger.reports import Connection, calls
from buddyledger.reports.calls import Call
from buddyledger.reports.coverage import Coverage, coverage
from buddyledger.reports.formats import as_csv
from buddyledger.reports.query.grouping import Totals
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.sessions import Session, list_sessions
from buddyledger.reports.unit_columns import full_table
from buddyledger.reports.usage import Usage, usage
from buddyledger.web import sorting
from buddyledger.web.parameters import BadParameter, Parameters, days_of

# The file is built in the sidecar's memory.
MOST_ROWS = 20_000


def download(db: Connection, asked: Parameters) -> tuple[str, bytes]:
    """The file's name and content."""
    table, preferences = asked.table, asked.selection.preferences
    if table is None:
        raise UserError("Name a table: sessions, calls, coverage, or a name that --by takes.")
    if table == "calls":
        content = as_csv(*full_table(_calls(db, asked), ["call_id"], preferences))
    else:
        key, found = _groups(db, asked, table)
        _check_size(found.groups)
        content = as_csv(*full_table(found.rows, [key, *flatten(found.total)], preferences))
    first, last = days_of(asked)
    days = f"{first}-to-{last}" if first else f"until-{last}"
    return f"buddyledger-{table}-{days}.csv", content


def _calls(db: Connection, asked: Parameters) -> list[Call]:
    _check_size(calls.count_rows(db, asked.selection))
    page = sorting.of_calls(replace(asked, page=1), MOST_ROWS)
    return calls.list_calls(db, asked.selection, page)


def _groups(
    db: Connection, asked: Parameters, table: str
) -> tuple[str, Totals[Coverage] | Totals[Session] | Totals[Usage]]:
    selection = asked.selection
    if table == "coverage":
        return "sources", coverage(db, selection)
    if table == "sessions":
        page = sorting.of_sessions(replace(asked, page=1), MOST_ROWS)
        return "session", list_sessions(db, selection, page)
    page, largest = Page(MOST_ROWS), UNITS[asked.unit]
    return table, usage(db, selection, [table], page, largest)


def _check_size(rows: int) -> None:
    if rows > MOST_ROWS:
        message = (
            f"A download holds at most {MOST_ROWS:,} rows. Choose a shorter range, or use "
            "`buddyledger report --format csv`."
        )
        raise BadParameter("size", f"{MOST_ROWS:,}", message)
