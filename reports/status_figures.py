"""The status line's figures as they are saved. Keep imports few: it loads after every message."""

from typing import Literal, NamedTuple, TypedDict


class Spent(NamedTuple):
    """A list in JSON, which keeps thousands of sessions small. `_missing` means "at least"."""

    credits: float | None
    credits_missing: bool
    cost: float | None
    cost_missing: bool
    tokens: int | None
    tokens_missing: bool
    cache_hit_rate: float | None


class Limit(TypedDict):
    name: str | None  # None for the credit allowance.
    unit: str  # credits, cost or tokens.
    size: float
    left: float | None
    accuracy: Literal["exact", "estimated", "at_most"]
    unmatched: list[str]  # The names in the budget's `where` that no call has.


class StatusFigures(TypedDict):
    valid_until: float  # The next midnight, unless calls arrive.
    currency: str
    today: Spent | None  # None before the day's first call.
    sessions: dict[str, Spent]
    limits: list[Limit]
