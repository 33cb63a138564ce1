"""The units that amounts are shown in, and points and credits as money."""

from typing import Protocol

from buddyledger.reports.query.selection import Preferences
from buddyledger.usage.pricing.costs import POINTS_PER_USD

# Each unit with the column that it is measured by.
UNITS = {
    "tokens": "total_tokens",
    "points": "cost_points",
    "money": "cost_points",
    "credits": "credits",
}


class _Priced(Protocol):
    cost_points: float | None
    credits: float | None
    cost_usd: float | None
    cost: float | None  # In the display currency.
    credits_cost: float | None  # In `credits_currency`.


def add_money(preferences: Preferences, *rows: _Priced) -> None:
    price = preferences.credit_price
    for row in rows:
        points, credits = row.cost_points, row.credits
        row.cost_usd = None if points is None else round(points / POINTS_PER_USD, 12)
        row.cost = money(points, preferences)
        row.credits_cost = None if credits is None or price is None else round(credits * price, 9)


def money(points: float | None, preferences: Preferences) -> float | None:
    """Points in the display currency."""
    if points is None:
        return None
    return round(points / POINTS_PER_USD * preferences.currency_rate, 12)
