"""Calls added up: usage, speed and coverage are three sets of measures over one query."""

from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from buddyledger.reports.query.narrowing import narrowed
from buddyledger.reports.query.selection import PERIODS, Preferences, Selection
from buddyledger.reports.query.sorting import sort_term
from buddyledger.reports.query.tool_shares import by_tool
from buddyledger.store.engine import Connection, identifier, literals
from buddyledger.usage.pricing.costs import POINTS_PER_USD

Row = dict[str, Any]


def count_where(condition: str) -> str:
    """Among many sums, this is quicker than FILTER."""
    return f"count(CASE WHEN {condition} THEN 1 END)"


# A turn whose calls are all known has nothing left, and is not one more call.
_CALLS = count_where("total_tokens IS DISTINCT FROM 0")
# A partial call has no total of its own, but what is known of it counts, so that parts add up.
KNOWN_TOKENS = "coalesce(total_tokens, input_tokens, output_tokens)"
_WITHOUT_COUNTS = f"count(*) - count({KNOWN_TOKENS})"
_PARTIAL = f"count({KNOWN_TOKENS}) - count(total_tokens)"
UNPRICED = f"{KNOWN_TOKENS} > 0 AND cost_points IS NULL"
_SUMS = (
    *("input_tokens", "uncached_tokens", "cache_read_tokens", "cache_write_tokens"),
    *("output_tokens", "reasoning_tokens", "total_tokens", "credits", "cost_points"),
    *("uncached_points", "cache_read_points", "cache_write_points", "output_points"),
    "saved_points",
)
USAGE = {
    "calls": _CALLS,
    **{name: f"sum({name})" for name in _SUMS},
    "total_tokens": f"sum({KNOWN_TOKENS})",
    # A part counts only where its whole does.
    **{
        name: f"sum(CASE WHEN input_tokens IS NOT NULL THEN {name} END)"
        for name in ("cache_read_tokens", "cache_write_tokens")
    },
    "unsplit_input_tokens": "sum(CASE WHEN uncached_tokens IS NULL THEN input_tokens ELSE 0 END)",
    "calls_without_counts": _WITHOUT_COUNTS,
    "calls_without_credits": "count(*) FILTER (false)",  # See `usage_measures`.
    "calls_without_price": count_where(UNPRICED),
    "audio_calls_without_price": count_where(
        f"{UNPRICED} AND greatest(input_audio_tokens, output_audio_tokens) > 0"
    ),
    "partial_calls": _PARTIAL,
}
HIT_RATE = "coalesce(cache_read_tokens, 0) / nullif(input_tokens - unsplit_input_tokens, 0)"
SESSION_DETAILS = {
    "started_at": "min(started_at)",
    "last_call_at": "max(started_at)",
    "main_project": "min_by(project, started_at)",
}
COVERAGE = {
    "calls": _CALLS,
    "conflicts": "count(*) FILTER (conflict)",
    "calls_without_counts": _WITHOUT_COUNTS,
    "claimed_tokens": f"sum(coalesce(claimed_tokens, {KNOWN_TOKENS}))",
    "total_tokens": USAGE["total_tokens"],
    "partial_calls": _PARTIAL,
}
_SPEED = {
    "calls": _CALLS,
    "timed_calls": "count(duration_ms)",
    "errors": "count(*) FILTER (status = 'error')",
    "first_token_ms_median": "quantile_cont(first_token_ms, 0.5)",
    "first_token_ms_p95": "quantile_cont(first_token_ms, 0.95)",
    "tokens_per_second_median": "quantile_cont(output_tokens_per_second, 0.5)",
    "tokens_per_second_p95": "quantile_cont(output_tokens_per_second, 0.95)",
}


class Totals(NamedTuple):
    """`total` covers every group, and `groups` counts them, also when `rows` is one page."""

    rows: list[Row]
    total: Row
    groups: int


class Page(NamedTuple):
    """Which rows are wanted, and in what order."""

    limit: int | None = None
    offset: int = 0
    sort: str | None = None  # A measure, which comes largest first, or one of the groups' keys.
    reverse: bool = False  # Of `sort`.
    notable: bool = False  # Without `sort`, prefer the latest periods and the largest groups.

    def sql(self) -> str:
        limit = "" if self.limit is None else f"LIMIT {int(self.limit)} "
        return f"{limit}OFFSET {int(self.offset)}"


EVERYTHING = Page()


def usage_measures(credit_products: Sequence[str]) -> dict[str, str]:
    """`USAGE`, where calls of the products that bill in credits can be without them."""
    return USAGE | {"calls_without_credits": count_where(unreported_sql(credit_products))}


def unreported_sql(credit_products: Sequence[str]) -> str:
    """Whether a call was billed in credits and reported none."""
    # Neither a request that failed without counts nor a turn with nothing left is one more bill.
    return (
        f"credits IS NULL AND product IN ({literals(credit_products) or 'NULL'})"
        f" AND coalesce({KNOWN_TOKENS} > 0, status != 'error')"
    )


def fetch(db: Connection, query: str) -> list[Row]:
    result = db.execute(query)
    names = [column[0] for column in result.description]
    return [
        {n: float(v) if type(v) is Decimal else v for n, v in zip(names, row, strict=True)}
        for row in result.fetchall()
    ]


def fetch_within(db: Connection, selection: Selection, query: str) -> list[Row]:
    """For a query that reads no call outside the selection's range."""
    with narrowed(db, selection):
        return fetch(db, query)


def usage(
    db: Connection,
    selection: Selection,
    by: Sequence[str],
    page: Page = EVERYTHING,
    largest: str = "total_tokens",
) -> Totals:
    """Periods come in order, and other groups with the `largest` measure first."""
    measures = usage_measures(selection.preferences.credit_products)
    totals = add_up(db, selection, by, measures, largest, page)
    for row in (*totals.rows, totals.total):
        derive(row, selection.preferences)
    return totals


def coverage(
    db: Connection, selection: Selection, by: Sequence[str], table: str = "calls"
) -> Totals:
    """By each combination of sources. The table `uncounted` holds what stays out of the totals."""
    by = [*(name for name in by if name != "sources"), "sources"]
    return add_up(db, selection, by, COVERAGE, "calls", EVERYTHING, table)


def speed(
    db: Connection, selection: Selection, by: Sequence[str], page: Page = EVERYTHING
) -> Totals:
    _make_groups(db, selection, groups_sql(selection, by, _SPEED))
    rows = fetch(db, _in_order(by, _SPEED, "calls", page))
    # Quantiles cannot be added up from the groups'.
    (total,) = fetch_within(db, selection, groups_sql(selection, [], _SPEED))
    return Totals(rows, total, fetch(db, "SELECT count(*) AS n FROM groups")[0]["n"])


def add_up(
    db: Connection,
    selection: Selection,
    by: Sequence[str],
    measures: Mapping[str, str],
    largest: str,
    page: Page,
    table: str = "calls",
) -> Totals:
    def again(name: str, formula: str) -> str:
        if formula.startswith("count"):
            return f"coalesce(sum({name}), 0) AS {name}"
        return f"{formula[:3]}({name}) AS {name}"  # sum, min or max

    _make_groups(db, selection, groups_sql(selection, by, measures, table))
    overall = ", ".join(again(name, formula) for name, formula in measures.items())
    (total,) = fetch(db, f"SELECT count(*) AS groups, {overall} FROM groups")
    if "tool" in by:  # A call counts under each of its tools, and once in the total.
        total |= fetch_within(db, selection, groups_sql(selection, [], measures, table))[0]
    rows = fetch(db, _in_order(by, measures, largest, page))
    return Totals(rows, total, total.pop("groups"))


def _make_groups(db: Connection, selection: Selection, query: str) -> None:
    fetch_within(db, selection, f"CREATE OR REPLACE TEMP TABLE groups AS {query}")


def groups_sql(
    selection: Selection, by: Sequence[str], measures: Mapping[str, str], table: str = "calls"
) -> str:
    keys = [n if n == "tool" else f"{selection.key(n)} AS {identifier(n)}" for n in by]
    columns = ", ".join(keys + [f"{formula} AS {name}" for name, formula in measures.items()])
    calls = f"(FROM {table} WHERE {selection.where()})"
    return f"SELECT {columns} FROM {by_tool(calls) if 'tool' in by else calls} GROUP BY ALL"


def _in_order(by: Sequence[str], measures: Collection[str], largest: str, page: Page) -> str:
    """SQL for one page of the table `groups`."""
    keys = {name: f"g.{identifier(name)}" for name in by}
    shown = ", ".join(f"{Selection.shown(n, key)} AS {identifier(n)}" for n, key in keys.items())
    select = f"SELECT * REPLACE ({shown})" if by else "SELECT *"
    last = by[-1] if by and by[-1] not in PERIODS else None
    by_size = f"{identifier(largest)} DESC NULLS LAST"
    # Rows that share their first keys stay together.
    order = [key for name, key in keys.items() if name != last]
    order += [by_size, *([keys[last]] if last else [])]
    latest = [f"{key} DESC" for name, key in keys.items() if name in PERIODS]
    if page.sort:
        derived = {"cache_hit_rate": HIT_RATE} if "unsplit_input_tokens" in measures else {}
        order.insert(0, sort_term(page.sort, page.reverse, keys, measures, derived))
    elif page.notable and latest:
        kept = f"FROM groups AS g ORDER BY {', '.join([*latest, by_size, *order])} {page.sql()}"
        return f"{select} FROM ({kept}) AS g ORDER BY {', '.join(order)}"
    elif page.notable:
        order.insert(0, by_size)
    return f"{select} FROM groups AS g ORDER BY {', '.join(order)} {page.sql()}"


def derive(row: Row, preferences: Preferences) -> None:
    split = (row["input_tokens"] or 0) - (row["unsplit_input_tokens"] or 0)
    row["cache_hit_rate"] = (row["cache_read_tokens"] or 0) / split if split else None
    add_money(row, preferences)


def add_money(row: Row, preferences: Preferences) -> None:
    points, credits, price = row["cost_points"], row["credits"], preferences.credit_price
    row["cost_usd"] = None if points is None else round(points / POINTS_PER_USD, 12)
    row["cost"] = money(points, preferences)
    row["credits_cost"] = None if credits is None or price is None else round(credits * price, 9)


def money(points: float | None, preferences: Preferences) -> float | None:
    """Points in the display currency."""
    if points is None:
        return None
    return round(points / POINTS_PER_USD * preferences.currency_rate, 12)
