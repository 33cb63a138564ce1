"""A session's context, call by call: what made it grow, and where the cache broke."""

from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec

from buddyledger.reports.calls import Call
from buddyledger.reports.query import tool_shares
from buddyledger.reports.query.rows import fetch
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.query.units import add_money
from buddyledger.reports.why.attribution import miss_rate_sql
from buddyledger.store.engine import Connection, literals
from buddyledger.store.published import threads


class Step(msgspec.Struct):
    """A call, whose context is its `input_tokens`.

    The calls with `in_thread` and the same `thread_id`, which is None for the main agent, make one
    line. A call that broke the cache has a `cause`, `resent_tokens`, and what sending those cost.
    """

    call_id: str
    started_at: datetime
    local_time: str
    thread_id: str | None
    in_thread: bool
    turn_id: str | None
    purpose: str | None
    agent: str | None
    grain: str
    model: str | None
    input_tokens: int | None
    cache_read_tokens: int | None
    output_tokens: int | None
    credits: float | None
    cost_points: float | None
    tools: list[str]  # Those that it invoked, whose results the next call carries.
    added_tokens: int | None  # What those results added to the context.
    result_tools: list[str]  # The previous call's `tools`, whose results are new in this context.
    result_tokens: int | None  # The previous call's `added_tokens`.
    cause: str | None
    resent_tokens: int | None
    resent_points: float | None
    resent_credits: float | None
    cost_usd: float | None = None
    cost: float | None = None
    credits_cost: float | None = None


def session_context(db: Connection, preferences: Preferences, session_id: str) -> list[Step]:
    """Every call of the session in order of time, whatever a report's range."""
    return _steps(db, preferences, [session_id], "true")


def steps_of(db: Connection, preferences: Preferences, calls: Sequence[Call]) -> dict[str, Step]:
    """These calls' steps, by call id. A call without a session has none."""
    sessions = {call.session_id for call in calls if call.session_id}
    if not sessions:
        return {}
    listed = f"call_id IN ({literals(call.call_id for call in calls)})"
    return {step.call_id: step for step in _steps(db, preferences, sessions, listed)}


def _steps(
    db: Connection, preferences: Preferences, sessions: Collection[str], condition: str
) -> list[Step]:
    calls = f"""(
        SELECT {threads.COLUMNS}, agent, credits, cost_points,
            {miss_rate_sql("cost_points")} AS miss_points,
            {miss_rate_sql("credits")} AS miss_credits
        FROM calls WHERE session_id IN ({literals(sessions)})
    )"""
    query = f"""SELECT * EXCLUDE (previous, next, tools),
            coalesce({tool_shares.NAMES}, []) AS tools,
            coalesce(if(in_thread, lag({tool_shares.NAMES}) OVER in_order, []), []) AS result_tools,
            lag(added_tokens) OVER in_order AS result_tokens,
            round(resent_tokens * miss_points, 6) AS resent_points,
            round(resent_tokens * miss_credits, 6) AS resent_credits,
            strftime({Selection(preferences).local_time()}, '%Y-%m-%d %H:%M:%S') AS local_time
        FROM ({threads.steps_sql(calls)})
        WINDOW in_order AS (PARTITION BY thread ORDER BY step)
        QUALIFY {condition} ORDER BY started_at, input_tokens, call_id"""
    steps = fetch(db, query, Step)
    add_money(preferences, *steps)
    return steps
