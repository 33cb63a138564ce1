"""Shares out each call's amount among what caused it, into the temporary table `spent`.

A call's input is the context that it carries from its thread's previous call, and what is new.
The cache serves the carried part first. A tool's result is new in one call, and is carried by
every later one until the context is compacted.
"""

from datetime import UTC

from msgspec.structs import replace

from buddyledger.reports.query.measures import IS_CALL, KNOWN_TOKENS
from buddyledger.reports.query.narrowing import narrowed
from buddyledger.reports.query.rows import create_table
from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection
from buddyledger.store.published import threads

_READ = "coalesce(cache_read_tokens, 0)"
_REASONING = "coalesce(reasoning_tokens, 0)"
# Four parts that do not overlap. A fee per request goes with the input that missed the cache.
_TOKENS = {
    "hit": _READ,
    "missed": f"coalesce(input_tokens - {_READ}, 0)",
    "text": f"coalesce(output_tokens - {_REASONING}, 0)",
    "reasoning": _REASONING,
}
_POINTS = {
    "hit": "coalesce(cache_read_points, 0)",
    "missed": "cost_points - coalesce(cache_read_points, 0) - coalesce(output_points, 0)",
    "text": "coalesce(output_points - reasoning_points, 0)",
    "reasoning": "coalesce(reasoning_points, 0)",
}
# Credits come as one figure a call. They are shared as its list price is, or at these prices.
_USUAL_PRICES = {"hit": 0.1, "missed": 1, "text": 4, "reasoning": 4}
WEIGHTED_TOKENS = " + ".join(
    f"({_TOKENS[part]})::DOUBLE * {price}" for part, price in _USUAL_PRICES.items()
)
_CREDITS = {
    part: f"if(cost_points > 0, ({_POINTS[part]})::DOUBLE, ({_TOKENS[part]})::DOUBLE * {price})"
    for part, price in _USUAL_PRICES.items()
}
_MEASURES = {
    "total_tokens": (KNOWN_TOKENS, _TOKENS),
    "cost_points": ("cost_points", _POINTS),
    "credits": ("credits", _CREDITS),
}


def miss_rate_sql(measure: str) -> str:
    """SQL for what a call paid for each input token that the cache did not serve."""
    amount, weights = _MEASURES[measure]
    parts = {name: f"coalesce({sql}, 0)::DOUBLE" for name, sql in weights.items()}
    scale = f"({amount})::DOUBLE / nullif({' + '.join(parts.values())}, 0)"
    return f"{scale} * {parts['missed']} / nullif(input_tokens - {_READ}, 0)"


def attribute(db: Connection, selection: Selection, measure: str) -> None:
    """Create the table `spent`, with a row for each call of the selected sessions.

    Rows that are not `selected` have no amount, but may have results that selected ones carry.
    `context`, `tool_results`, `new_input`, `output` and `reasoning` add up to `amount` wherever
    the call has counts. `results_amount` is what selected calls paid for `result_tools`.
    """
    query = f"SELECT DISTINCT session_id FROM calls WHERE {selection.where()}"
    create_table(db, "selected_sessions", query, selection)
    span = _span(db, selection)
    query = f"""
        WITH steps AS ({threads.steps_sql(_calls(selection, span, measure))}),
        sized AS (
            SELECT * EXCLUDE (previous, next, call_id),
                -- Some compactions leave no record but a context that has shrunk.
                in_thread AND NOT after_compaction
                    AND coalesce(2 * input_tokens >= previous.input, false) AS continues,
                coalesce(if(continues,
                    least(previous.input + coalesce(previous.output, 0), input_tokens),
                    cache_read_tokens), 0) AS carried,
                coalesce(input_tokens, 0) - carried AS fresh,
                coalesce(amount::DOUBLE / nullif(hit + missed + text + reasoning, 0), 0) AS scale,
                least(carried, {_READ}) AS carried_hits,
                coalesce(scale * hit * carried_hits / nullif({_READ}, 0), 0)
                    + miss_rate * (carried - carried_hits) AS carried_amount,
                scale * (hit + missed) - carried_amount AS fresh_amount
            FROM steps
        ),
        stretches AS (
            SELECT *, count(*) FILTER (NOT continues) OVER so_far AS stretch,
                coalesce(lag(added_tokens) OVER so_far, 0) AS result_tokens,
                lag(tools) OVER so_far AS result_tools
            FROM sized WINDOW so_far AS (PARTITION BY thread ORDER BY step ROWS UNBOUNDED PRECEDING)
        ),
        rated AS (
            SELECT *, coalesce(carried_amount / nullif(greatest(carried, held), 0), 0) AS held_rate,
                coalesce(fresh_amount / nullif(fresh, 0), 0) AS fresh_rate
            FROM (
                SELECT *, (sum(result_tokens) OVER (
                    PARTITION BY thread, stretch ORDER BY step ROWS UNBOUNDED PRECEDING
                ))::BIGINT - result_tokens AS held FROM stretches
            )
        )
        SELECT selected, started_at, session_id, turn_id, project, purpose, model, amount, credits,
            grain, tools, input_tokens, {KNOWN_TOKENS} AS tokens, {IS_CALL} AS is_call, cause,
            resent_tokens, resent_tokens * miss_rate AS resent_amount,
            carried_amount - held * held_rate AS context,
            held * held_rate + result_tokens * fresh_rate AS tool_results,
            fresh_amount - result_tokens * fresh_rate AS new_input,
            scale * text AS output, scale * reasoning AS reasoning, scale > 0 AS is_shared,
            result_tools, result_tokens,
            result_tokens * (fresh_rate - held_rate + sum(held_rate) OVER (
                PARTITION BY thread, stretch ORDER BY step DESC ROWS UNBOUNDED PRECEDING
            )) AS results_amount
        FROM rated
    """
    create_table(db, "spent", query, span)


def _span(db: Connection, selection: Selection) -> Selection:
    """From the start of the earliest selected session up to the range's end."""
    span = Selection(
        selection.preferences, selection.since, selection.until, horizon=selection.horizon
    )
    if selection.since:
        # Only this reads the whole history, and only two columns of it.
        earlier = Selection(selection.preferences, until=selection.since)
        query = f"""SELECT min(started_at) AS start FROM calls
            WHERE {earlier.where()} AND session_id IN (FROM selected_sessions)"""
        with narrowed(db, earlier):
            ((start,),) = db.execute(query).fetchall()
        if start:
            span = replace(span, since=start.replace(tzinfo=UTC))
    return span


def _calls(selection: Selection, span: Selection, measure: str) -> str:
    """The selected calls, and the others of their sessions within the span."""
    selected = selection.where()
    amount, weights = _MEASURES[measure]
    parts = ", ".join(f"coalesce({sql}, 0)::DOUBLE AS {name}" for name, sql in weights.items())
    return f"""(
        SELECT {threads.COLUMNS}, project, credits, total_tokens, {parts},
            coalesce({selected}, false) AS selected, if({selected}, {amount}, NULL) AS amount,
            coalesce(if({selected}, {miss_rate_sql(measure)}, 0), 0) AS miss_rate
        FROM calls WHERE {span.where()} AND (({selected}) OR session_id IN (FROM selected_sessions))
    )"""
