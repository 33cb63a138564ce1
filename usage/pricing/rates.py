"""Rates as the store keeps them: one for each model, period and size of input."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec


class Rate(msgspec.Struct, frozen=True):
    """USD per million tokens for a model, within a span of days, of the UTC day and of input sizes.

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


class Pricing(NamedTuple):
    """Gives a model's rates. `basis` is a key that changes whenever those might."""

    basis: str
    resolve: Callable[[str, str | None], list[Rate]]
