"""The page's tables as CSV files, with all their pages and the terminal's columns."""

from msgspec.structs import replace

from buddyledger.model.errors import UserError
from buddyledger.reports import Connection, calls, totals
from buddyledger.reports.formats import as_csv
from buddyledger.reports.listings import list_sessions
from buddyledger.reports.totals import Row, Totals
from buddyledger.reports.why.spending import MEASURES
from buddyledger.web import sorting
from buddyledger.web.questions import BadParameter, Question, days_of

# The file is built in the sidecar's memory.
MOST_ROWS = 20_000


def download(db: Connection, question: Question) -> tuple[str, bytes]:
    """The file's name and content."""
    table = question.table
    if table is None:
        raise UserError("Name a table: sessions, calls, coverage, or a name that --by takes.")
    if table == "calls":
        rows = _calls(db, question)
        names = list(rows[0] if rows else ["call_id"])
    else:
        key, found = _groups(db, question, table)
        _check_size(found.groups)
        rows, names = found.rows, [key, *found.total]
    first, last = days_of(question)
    days = f"{first}-to-{last}" if first else f"until-{last}"
    content = as_csv(names, [[row[name] for name in names] for row in rows])
    return f"buddyledger-{table}-{days}.csv", content


def _calls(db: Connection, question: Question) -> list[Row]:
    _check_size(calls.count_rows(db, question.selection))
    page = sorting.of_calls(replace(question, page=1), MOST_ROWS)
    return calls.list_calls(db, question.selection, page)


def _groups(db: Connection, question: Question, table: str) -> tuple[str, Totals]:
    selection = question.selection
    if table == "coverage":
        return "sources", totals.coverage(db, selection, [])
    if table == "sessions":
        page = sorting.of_sessions(replace(question, page=1), MOST_ROWS)
        return "session", list_sessions(db, selection, page)
    page, largest = totals.Page(MOST_ROWS), MEASURES[question.unit]
    return table, totals.usage(db, selection, [table], page, largest)


def _check_size(rows: int) -> None:
    if rows > MOST_ROWS:
        message = (
            f"A download holds at most {MOST_ROWS:,} rows. Choose a shorter range, or use "
            "`buddyledger report --format csv`."
        )
        raise BadParameter("size", f"{MOST_ROWS:,}", message)
