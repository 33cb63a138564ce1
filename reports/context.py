"""One session's context, call by call."""

from datetime import datetime

import msgspec

from buddyledger.reports.query import tool_shares
from buddyledger.reports.query.rows import fetch
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.query.units import add_money
from buddyledger.store.engine import Connection, literal
from buddyledger.store.published import threads


class Step(msgspec.Struct):
    """A call, whose context is its `input_tokens`.

    The calls with `in_thread` and the same `thread_id`, which is None for the main agent, make one
    line. A call that broke the cache has a `cause` and `resent_tokens`.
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
    tools: list[str]
    added_tokens: int | None
    cause: str | None
    resent_tokens: int | None
    cost_usd: float | None = None
    cost: float | None = None
    credits_cost: float | None = None


def session_context(db: Connection, preferences: Preferences, session_id: str) -> list[Step]:
    """Every call of the session in order of time, whatever a report's range."""
    calls = f"""(
        SELECT {threads.COLUMNS}, agent, credits, cost_points
        FROM calls WHERE session_id = {literal(session_id)}
    )"""
    query = f"""SELECT * EXCLUDE (previous, next, tools),
            coalesce({tool_shares.NAMES}, []) AS tools,
            strftime({Selection(preferences).local_time()}, '%Y-%m-%d %H:%M:%S') AS local_time
        FROM ({threads.steps_sql(calls)}) ORDER BY started_at, input_tokens, call_id"""
    steps = fetch(db, query, Step)
    add_money(preferences, *steps)
    return steps
