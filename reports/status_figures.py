"""The status line's figures as they are saved. Keep imports few: it loads after every message."""

from typing import Literal, NamedTuple, TypedDict

EVERY_PRODUCT = ""  # For a status line whose client is not known.


class Spent(NamedTuple):
    """A list in JSON, which keeps thousands of sessions small. `_missing` means "at least"."""

    credits: float | None
    credits_missing: bool
    cost: float | None
    cost_missing: bool
    tokens: int | None
    tokens_missing: bool
    cache_hit_rate: float | None
    product: str


class Limit(TypedDict):
    name: str | None  # None for the credit allowance.
    unit: str  # credits, cost or tokens.
    size: float
    left: float | None
    accuracy: Literal["exact", "estimated", "at_most"]
    unmatched: list[str]  # The names in the budget's `where` that no call has.


class ProductFigures(TypedDict):
    today: Spent | None  # None before the day's first call.
    limits: list[Limit]


class StatusFigures(TypedDict):
    valid_until: float  # The next midnight, unless calls arrive.
    currency: str
    sessions: dict[str, Spent]
    products: dict[str, ProductFigures]
