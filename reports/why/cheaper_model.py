"""What a cheaper model would have saved. It is an estimate: another model needs other tokens.

A model's calls are priced again at what the user's own calls of the other model cost, for each kind
of token. So the estimate follows the user's prices, and works for credits, which have no list.
"""

from typing import NamedTuple

from buddyledger.reports.query.measures import CALLS, in_credits
from buddyledger.reports.query.narrowing import narrowed
from buddyledger.reports.query.periods import days_before
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.units import money
from buddyledger.reports.why.attribution import WEIGHTED_TOKENS
from buddyledger.reports.why.figures import CheaperModel, Spending
from buddyledger.store.engine import Connection

NOTABLE_SHARE = 0.15
# A model is in use if the main agent made this many calls with it, in the range or shortly before.
# Clients choose small models for subagents and titles by themselves.
_FEWEST_CALLS = 3
_RECENT_DAYS = 30
_READ, _WRITE = "coalesce(cache_read_tokens, 0)", "coalesce(cache_write_tokens, 0)"
# The tokens of each kind, and what they cost. The first stands in for one that a model never had.
_PRICED_KINDS = (
    (f"input_tokens - {_READ} - {_WRITE}", "uncached_points"),
    (_READ, "cache_read_points"),
    (_WRITE, "cache_write_points"),
    ("output_tokens", "output_points"),
)
_CREDITED_KINDS = ((WEIGHTED_TOKENS, "credits"),)


class _Use(NamedTuple):
    """One product's calls of one model, with their tokens and amounts by kind."""

    product: str
    model: str
    calls: int
    tokens: list[float]
    amounts: list[float]

    def price_of(self, other: "_Use") -> float | None:
        rates = [a / n if n else None for n, a in zip(self.tokens, self.amounts, strict=True)]
        if rates[0] is None:
            return None
        return sum(
            tokens * (rates[0] if rate is None else rate)
            for tokens, rate in zip(other.tokens, rates, strict=True)
        )


def cheaper_model(db: Connection, selection: Selection, spending: Spending) -> CheaperModel | None:
    """The largest notable saving. Each model is compared with the most used one that saves."""
    unit, whole, preferences = spending.unit, spending.amount, selection.preferences
    if unit == "tokens" or not whole:
        return None
    since = days_before(selection.since, _RECENT_DAYS)
    people = {name: selection.filters[name] for name in selection.filters.keys() & {"user"}}
    recent = Selection(preferences, since, selection.until, people)
    in_use = _uses(db, recent, unit, "coalesce(purpose, 'main') = 'main'")
    found = []
    for used in _uses(db, selection, unit, "true"):
        for other in in_use:
            is_choice = other.product == used.product and other.model != used.model
            price = other.price_of(used) if is_choice and other.calls >= _FEWEST_CALLS else None
            saved = 0.0 if price is None else sum(used.amounts) - price
            saved = (money(saved, preferences) or 0) if unit == "money" else saved
            if saved >= NOTABLE_SHARE * whole:
                size = {"amount": round(saved, 6), "share": saved / whole}
                found.append(
                    CheaperModel(used.product, used.model, other.model, used.calls, **size)
                )
                break
    return max(found, key=lambda one: one.amount or 0, default=None)


def _uses(db: Connection, selection: Selection, unit: str, condition: str) -> list[_Use]:
    """Each model's use, the most used first.

    Calls that are billed in credits count only in that unit, since a list price saves them nothing.
    """
    kinds: tuple[tuple[str, str], ...] = _CREDITED_KINDS
    has_amount = "credits IS NOT NULL"
    if unit != "credits":
        kinds = _PRICED_KINDS
        has_amount = f"cost_points IS NOT NULL AND NOT {in_credits(selection.preferences)}"
    tokens, amounts = (
        ", ".join(f"coalesce(sum({sql}), 0)::DOUBLE" for sql in column)
        for column in zip(*kinds, strict=True)
    )
    query = f"""SELECT product, model, {CALLS.sql}, [{tokens}], [{amounts}] FROM calls
        WHERE {selection.where()} AND {condition} AND {has_amount}
            AND model IS NOT NULL AND total_tokens > 0
        GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2"""
    with narrowed(db, selection):
        return [_Use(*row) for row in db.execute(query).fetchall()]
