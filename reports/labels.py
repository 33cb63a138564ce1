"""What a table shows for the ids in its rows: short forms, and each session's start and project."""

from collections.abc import Sequence

import msgspec

from buddyledger.reports.calls import Call
from buddyledger.reports.query.ids import short_ids
from buddyledger.reports.query.rows import Group, fetch
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.store.engine import Connection, literals


class SessionLabel(msgspec.Struct):
    """The whole session's start and project, also where a range holds only part of it."""

    session_id: str
    project: str | None
    start: str


class Labels(msgspec.Struct):
    short: dict[str, str]  # By the whole id.
    sessions: dict[str, SessionLabel] = {}


def labels_of(db: Connection, preferences: Preferences, rows: Sequence[Group | Call]) -> Labels:
    sessions = {session for row in rows if (session := row.dimensions.get("session"))}
    short = short_ids(db, [*sessions, *(row.call_id for row in rows if isinstance(row, Call))])
    short |= short_ids(db, (row.dimensions.get("turn") for row in rows), ["turn_id"])
    if not sessions:
        return Labels(short)
    query = f"""SELECT session_id, min_by(project, started_at) AS project,
            strftime(min({Selection(preferences).local_time()}), '%Y-%m-%d %H:%M') AS start
        FROM calls WHERE session_id IN (SELECT unnest([{literals(sessions)}])) GROUP BY ALL"""
    return Labels(short, {label.session_id: label for label in fetch(db, query, SessionLabel)})
