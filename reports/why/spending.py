"""What drove the spending: the figures of `why`, in one unit."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec

from buddyledger.reports.query.measures import TOKENS
from buddyledger.reports.query.narrowing import narrowed
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.rows import fetch, fetch_count, fetch_one
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.units import UNITS, money
from buddyledger.reports.usage import usage
from buddyledger.reports.why import findings
from buddyledger.reports.why.attribution import attribute
from buddyledger.reports.why.figures import (
    CacheBreaks,
    CostlySession,
    CostlyTurn,
    LongContext,
    ModelSpending,
    Part,
    Portion,
    Spending,
    ToolResults,
)
from buddyledger.reports.why.rounding import round_to_total
from buddyledger.reports.why.ways_of_paying import paid_in
from buddyledger.store.engine import Connection
from buddyledger.store.published import threads

C = TypeVar("C", bound=CostlySession)
COSTLIEST = Page(3)
_DIGITS = {"tokens": 0, "points": 6, "money": 12, "credits": 6}
_MAIN = "coalesce(purpose, 'main') = 'main'"
# The main agent's calls are shared out. All others count whole.
_SHARED = ("context", "tool_results", "new_input", "output", "reasoning")
_PARTS = {name: f"sum({name}) FILTER ({_MAIN})" for name in _SHARED} | {
    "subagents": "sum(amount) FILTER (purpose = 'subagent')",
    "compactions": "sum(amount) FILTER (purpose = 'compaction')",
    "background": "sum(amount) FILTER (purpose = 'background')",
    "without_counts": f"sum(amount) FILTER ({_MAIN} AND NOT is_shared)",
}
_CALLS = "count(*) FILTER (is_call) AS calls"


def usual_unit(db: Connection, selection: Selection) -> str:
    """Credits, else money, if that is known for most of the tokens."""
    tokens = TOKENS.sql
    query = f"""SELECT {tokens} FILTER (credits IS NOT NULL) / {tokens} > 0.5,
            {tokens} FILTER (cost_points IS NOT NULL) / {tokens} > 0.5
        FROM calls WHERE {selection.where()}"""
    with narrowed(db, selection):
        ((has_credits, has_cost),) = db.execute(query).fetchall()
    return "credits" if has_credits else "money" if has_cost else "tokens"


def spending(
    db: Connection, selection: Selection, unit: str, costliest: Page = COSTLIEST
) -> Spending:
    total = usage(db, selection).total
    whole = total.cost if unit == "money" else getattr(total, UNITS[unit])
    # Other calls have no credits, so their cache breaks, tools and models explain none.
    attribute(db, paid_in("credits", selection) if unit == "credits" else selection, UNITS[unit])
    sessions, session_count = _costliest(db, selection, CostlySession, ["session_id"], costliest)
    turns, turn_count = _costliest(db, selection, CostlyTurn, ["session_id", "turn_id"], costliest)
    parts, tools, breaks, models = _parts(db), _tools(db), _cache_breaks(db), _models(db)
    long_context, digits = _long_context(db), _DIGITS[unit]
    rows = [long_context, *parts, *tools, *breaks, *models, *sessions, *turns]
    if unit == "money":
        for row in rows:
            row.amount = money(row.amount, selection.preferences)
    _round(parts, whole, digits)
    results = sum(row.amount or 0 for row in parts if row.part == "tool_results")
    _round(tools, None if whole is None else results, digits)
    parts = [row for row in parts if row.amount]
    for row in rows:
        if whole is None or row.amount is None:
            row.amount = None
        else:
            row.amount = round(row.amount, digits or None)
            row.share = row.amount / whole if whole else None
    lists = parts, tools, breaks, models, sessions, turns
    return Spending(unit, whole, total, *lists, long_context, session_count, turn_count)


def _round(rows: Sequence[Portion], whole: float | None, digits: int) -> None:
    amounts = round_to_total([row.amount or 0 for row in rows], whole or 0, digits)
    for row, amount in zip(rows, amounts, strict=True):
        row.amount = amount


def _parts(db: Connection) -> list[Part]:
    (sums,) = db.execute(
        f"SELECT {', '.join(_PARTS.values())} FROM spent WHERE selected"
    ).fetchall()
    return [
        Part(name, name in _SHARED, amount=msgspec.convert(amount, int | float | None))
        for name, amount in zip(_PARTS, sums, strict=True)
    ]


def _tools(db: Connection) -> list[ToolResults]:
    """A result from before the range has no use within it, but is still carried and paid for."""
    return fetch(
        db,
        f"""SELECT tool, sum(uses) AS uses, sum(added_tokens) AS added_tokens,
            sum(amount) AS amount
        FROM (
            SELECT tool, 0 AS uses, results_amount / parallel AS amount,
                if(selected, {threads.share_of("result_tokens")}, 0) AS added_tokens
            FROM (
                SELECT selected, result_tokens, results_amount, {threads.each_tool("result_tools")}
                FROM spent WHERE {_MAIN} AND result_tokens > 0 AND (selected OR results_amount > 0)
            )
            UNION ALL
            SELECT tool, 1, 0, 0
            FROM (SELECT {threads.each_tool("tools")} FROM spent WHERE {_MAIN} AND selected)
        ) GROUP BY tool ORDER BY amount DESC, added_tokens DESC, tool""",
        ToolResults,
    )


def _cache_breaks(db: Connection) -> list[CacheBreaks]:
    return fetch(
        db,
        """SELECT cause, count(*) AS breaks, sum(resent_tokens) AS resent_tokens,
            sum(resent_amount) FILTER (spent.amount IS NOT NULL) AS amount
        FROM spent WHERE selected AND cause IS NOT NULL
        GROUP BY cause ORDER BY 4 DESC NULLS LAST, cause""",
        CacheBreaks,
    )


def _long_context(db: Connection) -> LongContext:
    above = findings.LONG_CONTEXT_TOKENS
    return fetch_one(
        db,
        f"""SELECT {above} AS above_tokens, count(amount) AS calls, sum(amount) AS amount
        FROM spent WHERE selected AND grain = 'call' AND input_tokens > {above}""",
        LongContext,
    )


def _models(db: Connection) -> list[ModelSpending]:
    """A rate is over the calls that have both of its figures, so unknown ones do not lower it."""
    both = "FILTER (credits IS NOT NULL AND tokens > 0)"
    known = "sum(tokens) FILTER (amount IS NOT NULL)"
    return fetch(
        db,
        f"""SELECT model, {_CALLS}, sum(tokens) AS total_tokens,
            {known} / nullif(sum({known}) OVER (), 0) AS token_share, sum(credits) AS credits,
            1e6 * sum(credits) {both} / sum(tokens) {both} AS credits_per_million_tokens,
            avg(credits) FILTER (grain = 'call') AS credits_per_call, sum(amount) AS amount
        FROM (FROM spent WHERE selected) GROUP BY model
        ORDER BY amount DESC NULLS LAST, total_tokens DESC NULLS LAST, model""",
        ModelSpending,
    )


def _costliest(
    db: Connection, selection: Selection, kind: type[C], keys: list[str], page: Page
) -> tuple[list[C], int]:
    """One page of the sessions or turns, and how many there are."""
    groups = f"FROM spent WHERE selected AND {keys[-1]} IS NOT NULL GROUP BY {', '.join(keys)}"
    query = f"""SELECT *, strftime({selection.local_time()}, '%Y-%m-%d %H:%M:%S') AS local_time
        FROM (
            SELECT {", ".join(keys)}, min(started_at) AS started_at,
                min_by(project, started_at) AS project, {_CALLS},
                sum(tokens) AS total_tokens, sum(amount) AS amount
            {groups}
        ) ORDER BY amount DESC NULLS LAST, total_tokens DESC NULLS LAST, started_at, {keys[-1]}
        {page.sql()}"""
    return fetch(db, query, kind), fetch_count(db, f"(SELECT 1 {groups})")
