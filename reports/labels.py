"""What a table shows for the ids in its rows: short forms, and each session's start and project."""

from collections.abc import Sequence

from buddyledger.reports.query.ids import short_ids
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.totals import Row, fetch
from buddyledger.store.engine import Connection, literals


def labels_of(db: Connection, preferences: Preferences, rows: Sequence[Row]) -> Row:
    """A session's start and project are its own, also where a range holds only part of it."""
    sessions = {row["session"] for row in rows if row.get("session")}
    short = short_ids(db, [*sessions, *(row.get("call_id") for row in rows)])
    short |= short_ids(db, (row.get("turn") for row in rows), ["turn_id"])
    if not sessions:
        return {"short": short, "sessions": {}}
    found = fetch(
        db,
        f"""SELECT session_id, min_by(project, started_at) AS project,
            strftime(min({Selection(preferences).local_time()}), '%Y-%m-%d %H:%M') AS start
        FROM calls WHERE session_id IN (SELECT unnest([{literals(sessions)}])) GROUP BY ALL""",
    )
    return {"short": short, "sessions": {row.pop("session_id"): row for row in found}}
