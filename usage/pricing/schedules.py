"""Prices as a function of a call's time and size, and that function as rows of rates."""

from collections.abc import Callable, Iterable, Set
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from buddyledger.usage.pricing.rates import Rate

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
Amounts = dict[str, Any]  # USD per million, or None, by the names of a Rate.
# The amounts that are for tokens. A part without a price of its own costs what its whole does.
TOKEN_PARTS = {
    "input": None,
    "cache_read": "input",
    "cache_write": "input",
    "cache_write_1h": "cache_write",
    "input_audio": "input",
    "output": None,
    "reasoning": "output",
    "output_audio": "output",
}
_UNBOUNDED = Rate("", None)


class Point(NamedTuple):
    """What a price may depend on. Times are in UTC, and weekday 0 is Monday."""

    day: int
    weekday: int
    second: int
    size: int  # The input tokens.

    @property
    def moment(self) -> datetime:
        return EPOCH + timedelta(self.day, self.second)


class Quote(NamedTuple):
    source: str
    amounts: Amounts

    def times(self, factor: float, reason: str) -> "Quote":
        """This quote with every price of tokens multiplied. Fees stay as they are."""
        priced = (name for name in TOKEN_PARTS if self.amounts[name] is not None)
        scaled = {name: round(self.amounts[name] * factor, 9) for name in priced}
        return Quote(f"{self.source}, times {factor:g} for {reason}", self.amounts | scaled)


class Schedule(NamedTuple):
    """The quote at each point, and the values at which it may change."""

    at: Callable[[Point], Quote | None]
    days: Set[int] = frozenset()
    weekdays: Set[int] = frozenset()
    seconds: Set[int] = frozenset()
    inputs: Set[int] = frozenset()  # A price changes above each of these.

    def cut_like(self, *others: "Schedule") -> "Schedule":
        """This schedule, also changing wherever the others do. Needed if its `at` asks them."""
        cuts = zip(*(schedule[1:] for schedule in (self, *others)), strict=True)
        return Schedule(self.at, *(frozenset[int]().union(*axis) for axis in cuts))


UNPRICED = Schedule(lambda point: None)


def day_number(day: date) -> int:
    return (day - EPOCH.date()).days


def completed(stated: Amounts) -> Amounts:
    """The prices of all parts of the tokens, from those that are stated."""
    complete: Amounts = {}
    for name, whole in TOKEN_PARTS.items():
        amount = stated.get(name)
        complete[name] = complete.get(whole or "", 0.0) if amount is None else amount
    return complete


def rates_of(schedule: Schedule) -> list[dict[str, Any]]:
    """The fields of a `Rate` for each range with a price.

    Neighbours with equal prices are joined, because publishing compares a call with all its rates.
    """
    axes = [
        ("from_day", "until_day", schedule.days),
        ("from_weekday", "until_weekday", schedule.weekdays),
        ("from_second", "until_second", schedule.seconds),
        ("above_input", "up_to_input", schedule.inputs),
    ]

    def within(*starts: int) -> list[dict[str, Any]]:
        if len(starts) == len(axes):
            day, weekday, second, above = starts
            quote = schedule.at(Point(day, weekday, second, above + 1))
            return [{"source": quote.source} | quote.amounts] if quote else []
        low, high, cuts = axes[len(starts)]
        runs: list[tuple[int, int, list[dict[str, Any]]]] = []
        for start, end in _spans(getattr(_UNBOUNDED, low), cuts, getattr(_UNBOUNDED, high)):
            rows = within(*starts, start)
            runs.append((runs.pop()[0] if runs and runs[-1][2] == rows else start, end, rows))
        return [row | {low: start, high: end} for start, end, rows in runs for row in rows]

    return within()


def _spans(low: int, cuts: Iterable[int], high: int) -> Iterable[tuple[int, int]]:
    return pairwise([low, *sorted(cut for cut in cuts if low < cut < high), high])
