"""What drove the spending: the figures of `why`, in one unit."""

from buddyledger.reports import totals
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.totals import KNOWN_TOKENS, Page, Row, fetch, fetch_within
from buddyledger.reports.why import findings
from buddyledger.reports.why.attribution import attribute
from buddyledger.reports.why.rounding import round_to_total
from buddyledger.store.engine import Connection
from buddyledger.store.published import threads

MEASURES = {
    "tokens": "total_tokens",
    "points": "cost_points",
    "money": "cost_points",
    "credits": "credits",
}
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
_CALLS = "count(*) FILTER (tokens IS DISTINCT FROM 0) AS calls"


def usual_unit(db: Connection, selection: Selection) -> str:
    """Credits, else money, if that is known for most of the tokens."""
    tokens = f"sum({KNOWN_TOKENS})"
    (row,) = fetch_within(
        db,
        selection,
        f"""SELECT {tokens} FILTER (credits IS NOT NULL) / {tokens} AS credits,
            {tokens} FILTER (cost_points IS NOT NULL) / {tokens} AS money
        FROM calls WHERE {selection.where()}""",
    )
    return next((unit for unit, share in row.items() if (share or 0) > 0.5), "tokens")


def spending(db: Connection, selection: Selection, unit: str, costliest: Page = COSTLIEST) -> Row:
    """Every row has an `amount` in the unit, and its `share` of the whole `amount`.

    `parts` add up to that amount, which is the report's total, and `tools` to the part
    `tool_results`. `cache_breaks` and `long_context` lie within the parts.
    """
    total = totals.usage(db, selection, []).total
    attribute(db, selection, MEASURES[unit])
    sessions, session_count = _costliest(db, selection, ["session_id"], costliest)
    turns, turn_count = _costliest(db, selection, ["session_id", "turn_id"], costliest)
    long_context = _long_context(db)
    tables = {
        "parts": _parts(db),
        "tools": _tools(db),
        "cache_breaks": _cache_breaks(db),
        "models": _models(db),
        "sessions": sessions,
        "turns": turns,
    }
    whole, digits = total["cost" if unit == "money" else MEASURES[unit]], _DIGITS[unit]
    rows = [long_context, *(row for table in tables.values() for row in table)]
    if unit == "money":
        for row in rows:
            row["amount"] = totals.money(row["amount"], selection.preferences)
    _round(tables["parts"], whole, digits)
    results = [row["amount"] for row in tables["parts"] if row["part"] == "tool_results"]
    _round(tables["tools"], None if whole is None else sum(results), digits)
    tables["parts"] = [row for row in tables["parts"] if row["amount"]]
    for row in rows:
        known = whole is not None and row["amount"] is not None
        row["amount"] = round(row["amount"], digits or None) if known else None
        row["share"] = row["amount"] / whole if known and whole else None
    found = {"unit": unit, "amount": whole, "total": total, **tables, "long_context": long_context}
    found |= {"session_count": session_count, "turn_count": turn_count}
    return found | {"findings": findings.find(found)}


def _round(rows: list[Row], whole: float | None, digits: int) -> None:
    amounts = round_to_total([row["amount"] or 0 for row in rows], whole or 0, digits)
    for row, amount in zip(rows, amounts, strict=True):
        row["amount"] = amount


def _parts(db: Connection) -> list[Row]:
    sums = ", ".join(f"{sql} AS {name}" for name, sql in _PARTS.items())
    (row,) = fetch(db, f"SELECT {sums} FROM spent WHERE selected")
    return [{"part": n, "estimated": n in _SHARED, "amount": amount} for n, amount in row.items()]


def _tools(db: Connection) -> list[Row]:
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
    )


def _cache_breaks(db: Connection) -> list[Row]:
    return fetch(
        db,
        """SELECT cause, count(*) AS breaks, sum(resent_tokens) AS resent_tokens,
            sum(resent_amount) FILTER (spent.amount IS NOT NULL) AS amount
        FROM spent WHERE selected AND cause IS NOT NULL
        GROUP BY cause ORDER BY 4 DESC NULLS LAST, cause""",
    )


def _long_context(db: Connection) -> Row:
    above = findings.LONG_CONTEXT_TOKENS
    return fetch(
        db,
        f"""SELECT {above} AS above_tokens, count(*) AS calls, sum(amount) AS amount
        FROM spent WHERE selected AND grain = 'call' AND input_tokens > {above}""",
    )[0]


def _models(db: Connection) -> list[Row]:
    """A rate is over the calls that have both of its figures, so unknown ones do not lower it."""

    def rates(column: str) -> str:
        both = f"FILTER ({column} IS NOT NULL AND tokens > 0)"
        return f"""1e6 * sum({column}) {both} / sum(tokens) {both} AS {column}_per_million_tokens,
            avg({column}) FILTER (grain = 'call') AS {column}_per_call"""

    known = "sum(tokens) FILTER (amount IS NOT NULL)"
    return fetch(
        db,
        f"""SELECT model, {_CALLS}, sum(tokens) AS total_tokens,
            {known} / nullif(sum({known}) OVER (), 0) AS token_share, sum(credits) AS credits,
            {rates("credits")}, sum(amount) AS amount
        FROM (FROM spent WHERE selected) GROUP BY model
        ORDER BY amount DESC NULLS LAST, total_tokens DESC NULLS LAST, model""",
    )


def _costliest(
    db: Connection, selection: Selection, keys: list[str], page: Page
) -> tuple[list[Row], int]:
    """With the time of each one's first selected call, and how many there are."""
    rows = fetch(
        db,
        f"""SELECT *, strftime({selection.local_time()}, '%Y-%m-%d %H:%M:%S') AS local_time,
            count(*) OVER () AS groups
        FROM (
            SELECT {", ".join(keys)}, min(started_at) AS started_at,
                min_by(project, started_at) AS project, {_CALLS},
                sum(tokens) AS total_tokens, sum(amount) AS amount
            FROM spent WHERE selected AND {keys[-1]} IS NOT NULL GROUP BY {", ".join(keys)}
        ) ORDER BY amount DESC NULLS LAST, total_tokens DESC NULLS LAST, started_at, {keys[-1]}
        {page.sql()}""",
    )
    counts = [row.pop("groups") for row in rows]
    return rows, counts[0] if counts else 0
