"""Rates as the store keeps them: one for each model, tier, region, period and size of input."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from buddyledger.model.fields import DAY_MS
from buddyledger.usage.terms import STANDARD

EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday.


class Rate(msgspec.Struct, frozen=True):
    """USD per million tokens for a model, within spans of UTC time and of input sizes.

    A model that nobody prices has one Rate without a source.
    """

    model: str
    provider: str | None
    source: str | None = None
    from_day: int = 0
    until_day: int = 2**31
    from_second: int = 0
    until_second: int = 86_400
    above_input: int = -1
    up_to_input: int = 2**62
    input: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None
    input_audio: float | None = None
    output: float | None = None
    reasoning: float | None = None
    output_audio: float | None = None
    request: float | None = None  # Per million requests.
    search: float | None = None  # Per million web searches.
    tier: str = STANDARD
    region: str | None = None
    from_weekday: int = 0  # Monday.
    until_weekday: int = 7

    def covers(self, at_ms: int, input_tokens: int) -> bool:
        day, ms = divmod(at_ms, DAY_MS)
        return (
            self.from_day <= day < self.until_day
            and self.from_weekday <= (day + EPOCH_WEEKDAY) % 7 < self.until_weekday
            and self.from_second <= ms // 1000 < self.until_second
            and self.above_input < input_tokens <= self.up_to_input
        )


class Pricing(NamedTuple):
    """Gives the rates of a model, provider, tier and region. `basis` changes when those might."""

    basis: str
    resolve: Callable[[str, str | None, str, str | None], list[Rate]]
