"""What the user pays comes first: which amounts a view shows, and under which names.

A call that is billed in credits has a list price too, often ten times its bill. So where any call
is billed in credits they lead, and the estimate is called a list price and never a cost.
"""

from collections.abc import Iterable
from typing import Literal

import msgspec

from buddyledger.reports.calls import Call
from buddyledger.reports.footnotes import Footnotes
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.query.units import money
from buddyledger.reports.usage import Usage

# `bill` is a row's `credits_cost`. `list_price` and `cost` are two names for its `cost`.
Amount = Literal["credits", "bill", "list_price", "cost"]


class Payment(msgspec.Struct, frozen=True):
    """How the calls of a selection are paid for."""

    amounts: tuple[Amount, ...] = ("cost",)  # Those to show, the leading one first.
    estimate: Literal["list_price", "cost"] = "cost"  # Its name, also where it is asked for.
    other_calls: int = 0  # Beside calls that are billed in credits, those that are not.
    other_cost: float | None = None  # Their list price, in the display currency.


def payment(notes: Footnotes, preferences: Preferences) -> Payment:
    """A bill that covers every call needs no list price beside it."""
    credits, others = notes.credits, notes.calls_not_billed_in_credits
    if credits.reported is None and not credits.unreported_calls:
        return Payment()
    amounts = () if credits.reported is None else credit_amounts(preferences)
    if others or "bill" not in amounts:
        amounts += ("list_price",)
    other_cost = money(notes.points_not_billed_in_credits, preferences)
    return Payment(amounts, "list_price", others, other_cost)


def payment_of(rows: Iterable[Call | Usage], preferences: Preferences) -> Payment:
    """For a view without footnotes, such as a call's card. It always shows the list price."""
    if all(row.credits is None for row in rows):
        return Payment()
    return Payment((*credit_amounts(preferences), "list_price"), "list_price")


def credit_amounts(preferences: Preferences) -> tuple[Amount, ...]:
    return ("credits", "bill") if preferences.credit_price else ("credits",)
