"""Tokens, credits and cost, by any dimensions."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from buddyledger.reports.query import measures
from buddyledger.reports.query.grouping import Totals, add_up
from buddyledger.reports.query.measures import count_of, sum_of
from buddyledger.reports.query.paging import EVERYTHING, Page
from buddyledger.reports.query.rows import Group
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.units import add_money
from buddyledger.store.engine import Connection

_UNPRICED_AUDIO = count_of(
    f"{measures.IS_UNPRICED} AND greatest(input_audio_tokens, output_audio_tokens) > 0"
)


class _Derived(Group, kw_only=True):
    """Keyword-only fields come last, so these end the columns of every subclass."""

    cache_hit_rate: Annotated[float | None, measures.CACHE_HIT_RATE]
    cost_usd: float | None = None
    cost: float | None = None
    credits_cost: float | None = None


class Usage(_Derived):
    calls: Annotated[int, measures.CALLS]
    input_tokens: Annotated[int | None, measures.INPUT]
    uncached_tokens: Annotated[int | None, sum_of("uncached_tokens")]
    cache_read_tokens: Annotated[int | None, measures.CACHE_READ]
    cache_write_tokens: Annotated[int | None, measures.CACHE_WRITE]
    output_tokens: Annotated[int | None, sum_of("output_tokens")]
    reasoning_tokens: Annotated[int | None, sum_of("reasoning_tokens")]
    total_tokens: Annotated[int | None, measures.TOKENS]
    credits: Annotated[float | None, measures.CREDITS]
    cost_points: Annotated[float | None, measures.COST_POINTS]
    uncached_points: Annotated[float | None, sum_of("uncached_points")]
    cache_read_points: Annotated[float | None, sum_of("cache_read_points")]
    cache_write_points: Annotated[float | None, sum_of("cache_write_points")]
    output_points: Annotated[float | None, sum_of("output_points")]
    saved_points: Annotated[float | None, sum_of("saved_points")]
    unsplit_input_tokens: Annotated[int | None, measures.UNSPLIT_INPUT]
    calls_without_counts: Annotated[int, measures.WITHOUT_COUNTS]
    calls_without_credits: Annotated[int, measures.without_credits]
    calls_without_price: Annotated[int, measures.WITHOUT_PRICE]
    audio_calls_without_price: Annotated[int, _UNPRICED_AUDIO]
    partial_calls: Annotated[int, measures.PARTIAL]


class Amounts(Group):
    """Only a group's size in each unit, which is quicker to read than its `Usage`."""

    calls: Annotated[int, measures.CALLS]
    total_tokens: Annotated[int | None, measures.TOKENS]
    cost_points: Annotated[float | None, measures.COST_POINTS]
    credits: Annotated[float | None, measures.CREDITS]


class Largest(msgspec.Struct):
    """Each amount's largest value in a list, which is the scale of its bars."""

    total_tokens: int | None
    cost_points: float | None
    credits: float | None

    @staticmethod
    def sql(rows: str, tokens: str = "total_tokens") -> str:
        return f"""SELECT max({tokens}) AS total_tokens, max(cost_points) AS cost_points,
            max(credits) AS credits FROM {rows}"""


def usage(
    db: Connection,
    selection: Selection,
    by: Sequence[str] = (),
    page: Page = EVERYTHING,
    largest: str = "total_tokens",
) -> Totals[Usage]:
    """Periods come in order, and other groups with the `largest` measure first."""
    totals = add_up(db, selection, Usage, by, page, largest)
    add_money(selection.preferences, totals.total, *totals.rows)
    return totals


def amounts_by_day(db: Connection, selection: Selection) -> list[Amounts]:
    return add_up(db, selection, Amounts, ["day"]).rows
