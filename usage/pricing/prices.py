"""Prices as a person writes them down, and which of several applies to a call."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from fnmatch import fnmatchcase
from typing import TypeVar

import msgspec

from buddyledger.usage.pricing.schedules import (
    TOKEN_PARTS,
    Amounts,
    Point,
    Quote,
    Schedule,
    completed,
    day_number,
)
from buddyledger.usage.terms import STANDARD, read_tier

_MAX_PRICE = 1_000_000


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One of the user's prices, per million tokens."""

    model: str = "*"
    provider: str | None = None
    tier: str = STANDARD
    region: str | None = None
    since: date | None = None
    above_input: int | None = None
    currency: str = "USD"
    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None
    input_audio: float | None = None
    output_audio: float | None = None
    web_search: float | None = None  # For 1,000 searches.

    def __post_init__(self) -> None:
        for name in (*TOKEN_PARTS, "web_search", "above_input"):
            value, most = getattr(self, name, None), 2**40 if name == "above_input" else _MAX_PRICE
            if value is None and name not in ("input", "output"):
                continue
            if not (isinstance(value, int | float) and 0 <= value <= most):
                raise ValueError(f"{name} must be a number from 0 to {most:,}, not {value!r}")
        msgspec.structs.force_setattr(self, "currency", self.currency.upper())
        msgspec.structs.force_setattr(self, "tier", read_tier(self.tier) or STANDARD)


P = TypeVar("P", bound=Price)


def amounts_of(price: Price, currency_rate: float = 1.0) -> Amounts:
    stated = {name: getattr(price, name, None) for name in TOKEN_PARTS}
    search = price.web_search and price.web_search * 1000
    amounts = completed(stated) | {"request": 0.0, "search": search}
    divisor = 1.0 if price.currency == "USD" else currency_rate
    return {name: None if amount is None else amount / divisor for name, amount in amounts.items()}


def fitting(
    prices: Iterable[Price], names: list[str], provider: str | None, tier: str, region: str | None
) -> list[Price]:
    """The prices for a model that goes by these names, the closest fit last."""

    def closeness(price: Price) -> tuple[object, ...]:
        exact = price.model.lower() in names
        return (
            *(exact, exact and -names.index(price.model.lower()), len(price.model)),
            *(price.provider is not None, price.tier == tier, price.region is not None),
            *latest_last(price),
        )

    def fits(price: Price) -> bool:
        model = price.model.lower()
        return (
            any(name == model or fnmatchcase(name, model) for name in names)
            and (price.provider is None or price.provider.lower() == (provider or "").lower())
            and price.tier in (tier, "*")
            and (price.region is None or price.region.lower() == region)
        )

    return sorted(filter(fits, prices), key=closeness)


def latest_last(price: Price) -> tuple[date, int]:
    return price.since or date.min, price.above_input or 0


def schedule_of(prices: Sequence[P], quote: Callable[[P], Quote]) -> Schedule:
    """At each point, the last of the prices whose date and input size are reached."""

    def at(point: Point) -> Quote | None:
        reached = (
            price
            for price in reversed(prices)
            if (price.since is None or day_number(price.since) <= point.day)
            and (price.above_input is None or point.size > price.above_input)
        )
        return next(map(quote, reached), None)

    days = {day_number(price.since) for price in prices if price.since}
    inputs = {price.above_input for price in prices if price.above_input is not None}
    return Schedule(at, days, inputs=inputs)
