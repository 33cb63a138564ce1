"""Lists of sessions: their usage, whose they are, and what a selection leaves out of them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from buddyledger.reports.query.grouping import Totals, add_up
from buddyledger.reports.query.measures import Measure, max_of, measures_of, min_of
from buddyledger.reports.query.paging import EVERYTHING, Page
from buddyledger.reports.query.rows import fetch_one
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.units import add_money
from buddyledger.reports.usage import Amounts, Largest, Usage
from buddyledger.store.engine import Connection

# Sorts by the whole session's start. With a space in it, no kept attribute has this name.
WHOLE_START = "whole start"
_WITH_WHOLE_START = f"""(
    FROM calls LEFT JOIN (
        SELECT session_id, min(started_at) AS "{WHOLE_START}" FROM calls GROUP BY session_id
    ) USING (session_id)
)"""
_Start = Annotated[datetime | None, min_of("started_at")]
_LastCall = Annotated[datetime | None, max_of("started_at")]
_FirstProject = Annotated[str | None, Measure("min_by(project, started_at)", "min({})")]
_FirstProduct = Annotated[str | None, Measure("min_by(product, started_at)", "min({})")]
# The two differ exactly where there is more than one known user.
_FirstUser = Annotated[str | None, min_of("user_id")]
_LastUser = Annotated[str | None, max_of("user_id")]


class Session(Usage):
    """The selected calls of one session."""

    started_at: _Start
    last_call_at: _LastCall
    main_project: _FirstProject
    first_user: _FirstUser
    last_user: _LastUser
    main_product: _FirstProduct


class WholeSession(Amounts):
    """All the calls of one session, whatever the range and the filters."""

    started_at: _Start
    last_call_at: _LastCall
    main_project: _FirstProject
    first_user: _FirstUser
    last_user: _LastUser
    main_product: _FirstProduct


def list_sessions(db: Connection, selection: Selection, page: Page = EVERYTHING) -> Totals[Session]:
    """The selected sessions, the latest first unless the page is sorted."""
    measures, table = measures_of(Session, selection.preferences), "calls"
    if page.sort == WHOLE_START:
        measures[WHOLE_START] = min_of(f'coalesce("{WHOLE_START}", started_at)')
        table = _WITH_WHOLE_START
    totals = add_up(db, selection, Session, ["session"], page, "last_call_at", table, measures)
    add_money(selection.preferences, totals.total, *totals.rows)
    return totals


def whole_sessions(
    db: Connection, selection: Selection, ids: Sequence[str]
) -> dict[str | None, WholeSession]:
    if not ids:
        return {}
    whole = Selection(selection.preferences, filters={"session": ids})
    rows = add_up(db, whole, WholeSession, ["session"]).rows
    return {row.dimensions["session"]: row for row in rows}


def largest_session(db: Connection) -> Largest:
    """The largest amounts on any page of the `list_sessions` that ran just before."""
    return fetch_one(db, Largest.sql("groups"), Largest)
