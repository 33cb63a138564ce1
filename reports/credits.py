"""Credits as reported, and apart from them an estimate for the billed calls that report none."""

from collections.abc import Sequence
from math import fsum
from typing import Annotated

import msgspec
from msgspec.structs import replace

from buddyledger.reports.query.grouping import columns_sql
from buddyledger.reports.query.measures import (
    CREDITS,
    KNOWN_TOKENS,
    REQUESTED,
    Measure,
    count_of,
    lacks_credits,
    measures_of,
    sum_of,
    without_credits,
)
from buddyledger.reports.query.periods import days_before
from buddyledger.reports.query.rows import fetch
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.store.engine import Connection, literals

# A model's credits per token are those of the range, and of this long before it.
_RATE_DAYS = 30
# The columns that `ModelCredits` are grouped by.
MODEL_KEYS = f"{REQUESTED} AS requested, model"
_Rates = dict[tuple[str | None, str | None], float]  # By requested and answering model.


class Credits(msgspec.Struct):
    """With `unreported_calls`, the bill is at least `reported`. None means that no call has any."""

    reported: float | None = None
    estimated: float | None = None
    unreported_calls: int = 0
    unestimated_calls: int = 0  # Those among them that have no counts, or no rate to go by.

    @property
    def total(self) -> float:
        return (self.reported or 0) + (self.estimated or 0)


def _estimable_calls(preferences: Preferences) -> Measure:
    return count_of(f"{lacks_credits(preferences)} AND {KNOWN_TOKENS} IS NOT NULL")


def _unreported_tokens(preferences: Preferences) -> Measure:
    return sum_of(f"CASE WHEN {lacks_credits(preferences)} THEN {KNOWN_TOKENS} END")


class ModelCredits(msgspec.Struct):
    """What the estimate needs to know of some calls of one requested and answering model."""

    requested: str | None
    model: str | None
    reported: Annotated[float | None, CREDITS]
    unreported_calls: Annotated[int, without_credits]
    estimable_calls: Annotated[int, _estimable_calls]
    unreported_tokens: Annotated[int | None, _unreported_tokens]


class _Owned(ModelCredits):
    owner: str | None
    within: list[bool]  # Which of the conditions these calls meet.


class _Billed(msgspec.Struct):
    requested: str
    model: str | None
    credits: float
    tokens: int


def credits_among(db: Connection, selection: Selection, groups: Sequence[ModelCredits]) -> Credits:
    return _added_up(groups, _credits_per_token(db, selection, groups))


def credits_by(
    db: Connection, selection: Selection, conditions: list[str], key: str
) -> dict[str | None, list[Credits]]:
    """`credits_among` for each value of the key and each condition, all at the same rates."""
    query = f"""SELECT {key} AS owner, [{", ".join(conditions)}] AS within,
            {MODEL_KEYS}, {columns_sql(measures_of(_Owned, selection.preferences))}
        FROM calls WHERE {selection.where()} GROUP BY ALL"""
    groups = fetch(db, query, _Owned, selection)
    rates = _credits_per_token(db, selection, groups)
    owned: dict[str | None, list[_Owned]] = {}
    for group in groups:
        owned.setdefault(group.owner, []).append(group)
    return {
        owner: [_added_up([g for g in own if g.within[n]], rates) for n in range(len(conditions))]
        for owner, own in owned.items()
    }


def _credits_per_token(
    db: Connection, selection: Selection, groups: Sequence[ModelCredits]
) -> _Rates:
    """The rates for the groups that lack credits, from calls that asked for the same model.

    `auto` is answered by models of very different rates, so those with the same answering model are
    preferred. A trace file does not name that one.
    """
    wanted = {(g.requested, g.model) for g in groups if g.unreported_tokens and g.requested}
    if not wanted:
        return {}
    wider = replace(selection, since=days_before(selection.since, _RATE_DAYS), filters={})
    query = f"""SELECT {MODEL_KEYS}, sum(credits) AS credits, sum(total_tokens) AS tokens
        FROM calls WHERE {wider.where()} AND credits IS NOT NULL AND total_tokens > 0
            AND {REQUESTED} IN ({literals(sorted({requested for requested, _ in wanted}))})
        GROUP BY ALL ORDER BY ALL"""
    rows = fetch(db, query, _Billed, wider)
    rates: _Rates = {}
    for requested, model in wanted:
        alike = [row for row in rows if row.requested == requested]
        if alike := [row for row in alike if row.model == model] or alike:
            credits, tokens = sum(row.credits for row in alike), sum(row.tokens for row in alike)
            rates[requested, model] = credits / tokens
    return rates


def _added_up(groups: Sequence[ModelCredits], rates: _Rates) -> Credits:
    reported = [group.reported for group in groups if group.reported is not None]
    rated = [g for g in groups if g.unreported_tokens and (g.requested, g.model) in rates]
    estimated = fsum((g.unreported_tokens or 0) * rates[g.requested, g.model] for g in rated)
    calls = sum(group.unreported_calls for group in groups)
    return Credits(
        round(fsum(reported), 6) if reported else None,
        round(estimated, 6) if rated else None,
        calls,
        calls - sum(group.estimable_calls for group in rated),
    )
