"""One session's context, call by call."""

import json

from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.totals import Row, add_money, fetch
from buddyledger.store.engine import Connection, literal
from buddyledger.store.published import threads


def session_context(db: Connection, preferences: Preferences, session_id: str) -> list[Row]:
    """Every call of the session in order of time, whatever a report's range.

    The context is `input_tokens`. The calls with `in_thread` and the same `thread_id`, which is
    None for the main agent, make one line. A compaction is a call with that `purpose`, and a call
    that broke the cache has a `cause` and `resent_tokens`.
    """
    calls = f"""(
        SELECT {threads.COLUMNS}, agent, credits, cost_points
        FROM calls WHERE session_id = {literal(session_id)}
    )"""
    rows = fetch(
        db,
        f"""SELECT call_id, started_at,
            strftime({Selection(preferences).local_time()}, '%Y-%m-%d %H:%M:%S') AS local_time,
            thread_id, in_thread, turn_id, purpose, agent, grain, model, input_tokens,
            cache_read_tokens, output_tokens, credits, cost_points, tools, added_tokens, cause,
            resent_tokens
        FROM ({threads.steps_sql(calls)}) ORDER BY started_at, input_tokens, call_id""",
    )
    for row in rows:
        row["tools"] = json.loads(row["tools"] or "[]")
        add_money(row, preferences)
    return rows
