"""What must be said beside a total. A caveat is a kind with its figures, which a front end words.

`_holding` decides which caveats hold, and the three public functions which of those bear on what
a view shows.
"""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from buddyledger.reports.footnotes import Footnotes, LeftOut, UnpricedModel
from buddyledger.reports.payment import payment
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.query.units import money
from buddyledger.reports.usage import Usage


class Caveat(msgspec.Struct, tag_field="kind"):
    pass


class ListPrice(Caveat, tag="list_price"):
    """The cost is an estimate at list prices."""

    saved: float | None  # By the cache, in the display currency.
    beside_credits: bool  # Then it is not what the user pays, and the cache saved no such sum.
    other_calls: int = 0  # As in `Payment`.
    other_cost: float | None = None


class NoCurrencyRate(Caveat, tag="no_currency_rate"):
    """The cost is in USD, although the user chose another currency."""


class WithoutCounts(Caveat, tag="without_counts"):
    calls: int


class PartialCalls(Caveat, tag="partial_calls"):
    """Only the input or only the output of these calls is in the total."""

    calls: int


class UnsplitInput(Caveat, tag="unsplit_input"):
    """No source says how much of this input was cached, so it is priced as uncached."""

    tokens: int


class WithoutPrice(Caveat, tag="without_price"):
    calls: int
    models: list[UnpricedModel]


class WithoutCredits(Caveat, tag="without_credits"):
    """These calls were billed in credits and reported none."""

    calls: int
    reported: float | None  # By the other calls.
    estimated: float | None
    estimated_calls: int


class NotBilledInCredits(Caveat, tag="not_billed_in_credits"):
    calls: int


class UncountedRecords(Caveat, tag="uncounted_records"):
    groups: Sequence[LeftOut]


class SkippedRecords(Caveat, tag="skipped_records"):
    """These could not be read, so they belong to no range."""

    records: int


_Kinds = tuple[type[Caveat], ...]
_OF_COST: _Kinds = (ListPrice, NoCurrencyRate)
_OF_TOKENS: _Kinds = (WithoutCounts, PartialCalls)


def for_report(
    total: Usage | None,
    notes: Footnotes,
    preferences: Preferences,
    unit: str,
    left_out: Sequence[LeftOut],
    skipped: int,
) -> list[Caveat]:
    """`total` is None where the report shows no usage."""
    kinds: _Kinds = ()
    paid = payment(notes, preferences)
    if total and unit == "credits":
        kinds = (WithoutCounts, WithoutCredits)
    elif total and unit == "tokens" and paid.estimate not in paid.amounts:
        kinds = (*_OF_TOKENS, UnsplitInput, WithoutCredits)
    elif total:
        kinds = (ListPrice,) if unit == "points" else _OF_COST * (total.cost is not None)
        kinds += (*_OF_TOKENS, UnsplitInput, WithoutPrice)
        kinds += (WithoutCredits,) * (("credits" if unit == "tokens" else "bill") in paid.amounts)
    found = _holding(total, notes, preferences, left_out, skipped)
    return _in_order(found, (*kinds, UncountedRecords, SkippedRecords))


def for_spending(
    total: Usage, notes: Footnotes, preferences: Preferences, unit: str, left_out: Sequence[LeftOut]
) -> list[Caveat]:
    """`why` shows one unit, and no share of the cache."""
    kinds: dict[str, _Kinds] = {
        "tokens": _OF_TOKENS,
        "points": (ListPrice, *_OF_TOKENS, WithoutPrice),
        "money": (*_OF_COST, *_OF_TOKENS, WithoutPrice),
        "credits": (WithoutCredits, NotBilledInCredits),
    }
    found = _holding(total, notes, preferences, left_out, 0)
    return _in_order(found, (*kinds[unit], UncountedRecords))


def for_page(
    total: Usage, notes: Footnotes, preferences: Preferences, skipped: int
) -> list[Caveat]:
    """The page's headline has every unit at once."""
    kinds: _Kinds = (*_OF_COST, *_OF_TOKENS, UnsplitInput, WithoutCredits, WithoutPrice)
    return _in_order(_holding(total, notes, preferences, (), skipped), (*kinds, SkippedRecords))


def _in_order(found: Iterable[Caveat], kinds: _Kinds) -> list[Caveat]:
    by_kind = {type(caveat): caveat for caveat in found}
    return [by_kind[kind] for kind in kinds if kind in by_kind]


def _holding(
    total: Usage | None,
    notes: Footnotes,
    preferences: Preferences,
    left_out: Sequence[LeftOut],
    skipped: int,
) -> Iterator[Caveat]:
    if left_out:
        yield UncountedRecords(left_out)
    if skipped:
        yield SkippedRecords(skipped)
    if total is None:
        return
    paid, saved = payment(notes, preferences), money(total.saved_points, preferences)
    yield ListPrice(saved, paid.estimate == "list_price", paid.other_calls, paid.other_cost)
    if preferences.currency != preferences.credits_currency:
        yield NoCurrencyRate()
    if total.calls_without_counts:
        yield WithoutCounts(total.calls_without_counts)
    if total.partial_calls:
        yield PartialCalls(total.partial_calls)
    if total.unsplit_input_tokens:
        yield UnsplitInput(total.unsplit_input_tokens)
    if total.calls_without_price:
        yield WithoutPrice(total.calls_without_price, notes.unpriced_models)
    credits = notes.credits
    if calls := credits.unreported_calls:
        estimated_calls = calls - credits.unestimated_calls
        yield WithoutCredits(calls, credits.reported, credits.estimated, estimated_calls)
    if notes.calls_not_billed_in_credits:
        yield NotBilledInCredits(notes.calls_not_billed_in_credits)
