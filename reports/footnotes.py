"""The figures that a report gives beside its totals."""

from collections import defaultdict
from collections.abc import Callable
from math import fsum
from typing import Annotated

import msgspec
from msgspec import UNSET, UnsetType

from buddyledger.reports.credits import MODEL_KEYS, Credits, ModelCredits, credits_among
from buddyledger.reports.query import measures
from buddyledger.reports.query.grouping import columns_sql
from buddyledger.reports.query.measures import (
    IS_UNPRICED,
    Measure,
    count_of,
    in_credits,
    max_of,
    measures_of,
    sum_known,
    sum_of,
)
from buddyledger.reports.query.rows import fetch
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.store.engine import Connection
from buddyledger.usage.terms import STANDARD

_Key = tuple[str | None, ...]


class UnpricedModel(msgspec.Struct):
    """A model's calls without a price, with what they have that needs a price of its own."""

    model: str | None
    calls: int
    parts: list[str] | UnsetType = UNSET  # Of the audio.
    tier: str | UnsetType = UNSET
    region: str | UnsetType = UNSET
    web_searches: int | UnsetType = UNSET


class ProductTotal(msgspec.Struct):
    product: str | None
    calls: int
    total_tokens: int | None


class Footnotes(msgspec.Struct):
    unpriced_models: list[UnpricedModel]
    products: list[ProductTotal]
    credits: Credits
    calls_not_billed_in_credits: int  # Those of other products, and those on the user's own key.
    points_not_billed_in_credits: float | None


class LeftOut(msgspec.Struct):
    """Records that stay out of the totals although they may have been billed."""

    product: str | None
    reason: str
    records: int
    tokens: int | None


def _not_billed(preferences: Preferences) -> Measure:
    return count_of(f"NOT {in_credits(preferences)} AND {measures.IS_CALL}")


def _points_not_billed(preferences: Preferences) -> Measure:
    return sum_of(f"CASE WHEN NOT {in_credits(preferences)} THEN cost_points END")


class _Group(ModelCredits):
    product: str | None
    tier: str | None
    inference_region: str | None
    calls: Annotated[int, measures.CALLS]
    total_tokens: Annotated[int | None, measures.TOKENS]
    not_billed_calls: Annotated[int, _not_billed]
    not_billed_points: Annotated[float | None, _points_not_billed]
    unpriced_calls: Annotated[int, measures.WITHOUT_PRICE]
    unpriced_searches: Annotated[int | None, sum_of(f"if({IS_UNPRICED}, web_searches, 0)")]
    input_audio: Annotated[int | None, max_of(f"if({IS_UNPRICED}, input_audio_tokens, 0)")]
    output_audio: Annotated[int | None, max_of(f"if({IS_UNPRICED}, output_audio_tokens, 0)")]


def footnotes(db: Connection, selection: Selection) -> Footnotes:
    """A selection's footnotes, all from one pass over its calls."""
    columns = columns_sql(measures_of(_Group, selection.preferences))
    query = f"""SELECT product, tier, inference_region, {MODEL_KEYS}, {columns}
        FROM calls WHERE {selection.where()} GROUP BY ALL"""
    groups = fetch(db, query, _Group, selection)
    credits = credits_among(db, selection, groups)
    not_billed = sum(group.not_billed_calls for group in groups)
    points = [g.not_billed_points for g in groups if g.not_billed_points is not None]
    return Footnotes(
        _unpriced_models(groups),
        _products(groups),
        credits,
        not_billed,
        round(fsum(points), 6) if points else None,
    )


def left_out(db: Connection, selection: Selection) -> list[LeftOut]:
    query = f"""SELECT product, left_out AS reason, count(*) AS records,
            {measures.TOKENS.sql} AS tokens
        FROM uncounted WHERE {selection.where()} AND left_out IN ('unpaired', 'warm_up')
        GROUP BY ALL ORDER BY ALL"""
    return fetch(db, query, LeftOut, selection)


def _by(key: Callable[[_Group], _Key], groups: list[_Group]) -> dict[_Key, list[_Group]]:
    """The groups by key, in the order of the keys and with unknown names last."""
    found: dict[_Key, list[_Group]] = defaultdict(list)
    for group in sorted(groups, key=lambda group: [(name is None, name) for name in key(group)]):
        found[key(group)].append(group)
    return found


def _unpriced_models(groups: list[_Group]) -> list[UnpricedModel]:
    def priced_by(group: _Group) -> _Key:
        return group.model, None if group.tier == STANDARD else group.tier, group.inference_region

    rows = []
    for (model, tier, region), own in _by(
        priced_by, [g for g in groups if g.unpriced_calls]
    ).items():
        parts = ["input_audio"] * any(g.input_audio for g in own)
        parts += ["output_audio"] * any(g.output_audio for g in own)
        searches = sum(g.unpriced_searches or 0 for g in own)
        calls = sum(g.unpriced_calls for g in own)
        rows.append(
            UnpricedModel(
                model, calls, parts or UNSET, tier or UNSET, region or UNSET, searches or UNSET
            )
        )
    return sorted(rows, key=lambda row: -row.calls)


def _products(groups: list[_Group]) -> list[ProductTotal]:
    rows = (
        ProductTotal(product, sum(g.calls for g in own), sum_known(g.total_tokens for g in own))
        for (product,), own in _by(lambda g: (g.product,), groups).items()
    )
    return sorted(rows, key=lambda row: (row.total_tokens is None, -(row.total_tokens or 0)))
