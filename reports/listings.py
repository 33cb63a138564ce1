"""Lists of sessions and calls: whose they are, what a selection leaves out, and their scale."""

from collections.abc import Sequence

from buddyledger.reports.query.selection import Selection
from buddyledger.reports.totals import (
    EVERYTHING,
    KNOWN_TOKENS,
    SESSION_DETAILS,
    USAGE,
    Page,
    Row,
    Totals,
    add_up,
    derive,
    fetch,
    usage_measures,
)
from buddyledger.store.engine import Connection

# The two users differ exactly where there is more than one known user.
_DETAILS = SESSION_DETAILS | {"first_user": "min(user_id)", "last_user": "max(user_id)"}
_AMOUNTS = ("total_tokens", "cost_points", "credits")
_WITH_TRUE_START = """(
    FROM calls LEFT JOIN (
        SELECT session_id, min(started_at) AS true_start FROM calls GROUP BY session_id
    ) USING (session_id)
)"""


def list_sessions(db: Connection, selection: Selection, page: Page = EVERYTHING) -> Totals:
    """Usage by session, the latest first. To sort by start is to sort by the whole session's."""
    measures, table = usage_measures(selection.preferences.credit_products) | _DETAILS, "calls"
    if page.sort == "true_start":
        measures["true_start"], table = "min(coalesce(true_start, started_at))", _WITH_TRUE_START
    totals = add_up(db, selection, ["session"], measures, "last_call_at", page, table)
    for row in (*totals.rows, totals.total):
        row.pop("true_start", None)
        derive(row, selection.preferences)
    return totals


def whole_sessions(db: Connection, selection: Selection, ids: Sequence[str]) -> dict[str, Row]:
    """These sessions with all their calls, whatever the range and the filters."""
    if not ids:
        return {}
    measures = {name: USAGE[name] for name in ("calls", *_AMOUNTS)} | _DETAILS
    whole = Selection(selection.preferences, filters={"session": ids})
    rows = add_up(db, whole, ["session"], measures, "calls", EVERYTHING).rows
    return {row["session"]: row for row in rows}


def largest_session(db: Connection) -> Row:
    """Each amount's largest value on any page of the `list_sessions` just before."""
    return fetch(db, f"SELECT {', '.join(f'max({n}) AS {n}' for n in _AMOUNTS)} FROM groups")[0]


def largest_call(db: Connection, selection: Selection) -> Row:
    return fetch(
        db,
        f"""SELECT max({KNOWN_TOKENS}) AS total_tokens, max(cost_points) AS cost_points,
            max(credits) AS credits
        FROM calls WHERE {selection.where()}""",
    )[0]


def is_shared(db: Connection) -> bool:
    """Whether the ledger is a hub's: it has calls that another sidecar sent, or several users."""
    sent = "SELECT 1 FROM observations WHERE forwarded OR sender IS NOT NULL LIMIT 1"
    several = "SELECT 1 FROM calls HAVING min(user_id) != max(user_id)"
    return bool(fetch(db, sent) or fetch(db, several))
