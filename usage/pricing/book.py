"""Rates for a model: the user's own, then the list prices, and never a guess."""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache

import msgspec

from buddyledger.model.counts import Counts
from buddyledger.model.keys import key_of
from buddyledger.usage.pricing.costs import Cost, cost_of
from buddyledger.usage.pricing.list_prices import (
    is_self_hosted,
    list_prices,
    list_stamp,
    without_maker,
)
from buddyledger.usage.pricing.prices import Price, amounts_of, fitting, schedule_of
from buddyledger.usage.pricing.rates import Pricing, Rate
from buddyledger.usage.pricing.schedules import UNPRICED, Point, Quote, Schedule, rates_of
from buddyledger.usage.responses import Response
from buddyledger.usage.terms import STANDARD, Terms, read_tier

# Raise this when the choice of rates or a cost formula changes, and every store is repriced.
_VERSION = 5
# Patterns with at most one star. Users' aliases come first.
ALIASES = {"custom-local:*": "*", "*-ioa": "*", "glm-5.0": "glm-5"}


class _Settings(msgspec.Struct):
    prices: list[Price] = []
    aliases: dict[str, str] = {}
    currency_rate: float | None = None


class PriceBook:
    """Prices calls at the user's own `prices`, or else at list prices.

    `currency_rate` is what 1 USD is in the other currency that prices may be given in.
    """

    def __init__(
        self,
        prices: Sequence[Price] = (),
        aliases: Mapping[str, str] | None = None,
        currency_rate: float | None = None,
    ) -> None:
        if currency_rate is None and any(price.currency != "USD" for price in prices):
            raise ValueError("a price in another currency than USD needs a currency_rate")
        if currency_rate is not None and not 0 < currency_rate < float("inf"):
            raise ValueError(f"currency_rate must be a number above 0, not {currency_rate!r}")
        self._prices, self._currency_rate = tuple(prices), currency_rate or 1.0
        self._aliases = [*(aliases or {}).items(), *ALIASES.items()]
        self._rates = lru_cache(maxsize=1024)(self.resolve)

    @classmethod
    def from_settings(cls, settings: Mapping[str, object]) -> "PriceBook":
        """The book of a settings file, as `tomllib` gives it. Its other keys are ignored."""
        known = msgspec.convert(settings, _Settings)
        return cls(known.prices, known.aliases, known.currency_rate)

    def cost(
        self,
        response: Response | Counts,
        *,
        model: str | None = None,
        at: datetime | None = None,
        tier: str | None = None,
    ) -> Cost:
        """A response's cost, with its side calls'. `model`, `at` and `tier` replace its own.

        Bare counts are priced as a response of `model`.
        """
        if isinstance(response, Counts):
            response = Response(counts=response)
        at_ms = int(at.timestamp() * 1000 if at else response.created_ms or time.time() * 1000)
        tier, region = read_tier(tier or response.tier), response.region

        def one(name: str | None, counts: Counts, terms: Terms) -> Cost:
            key = response.provider, terms.tier or STANDARD, region
            rates = self._rates(name, *key) if name else []
            rate = next((r for r in rates if r.covers(at_ms, counts.input_tokens or 0)), None)
            return cost_of(name, counts, rate, terms)

        own = one(model or response.model, response.counts, Terms(tier, region, response.searches))
        side_costs = (
            one(call.model, call.counts, Terms(call.tier_beside(tier), region))
            for call in response.side_calls
        )
        return sum(side_costs, own)

    def pricing(self) -> Pricing:
        foreign = any(price.currency != "USD" for price in self._prices)
        own = msgspec.json.encode([self._prices, self._aliases, foreign and self._currency_rate])
        return Pricing(key_of(_VERSION, list_stamp(), own), self.resolve)

    def names(self, model: str) -> list[str]:
        """The model's name, then what each alias in turn makes of it."""
        names, unused = [model.lower()], list(self._aliases)
        while found := next((a for a in unused if _aliased(names[-1], *a)), None):
            unused.remove(found)
            names.append(_aliased(names[-1], *found))
        return names

    def resolve(
        self, model: str, provider: str | None, tier: str = STANDARD, region: str | None = None
    ) -> list[Rate]:
        names = self.names(model)
        prices = fitting(self._prices, [*names, *map(without_maker, names)], provider, tier, region)
        own = schedule_of(prices, self._quote)
        # Nobody lists what a model costs on one's own machine, unless an alias says it is another.
        is_listed = names[1:] or not is_self_hosted(provider)
        listed = list_prices(names[-1], provider, tier, region) if is_listed else UNPRICED

        def at(point: Point) -> Quote | None:
            first, second = own.at(point), listed.at(point)
            if first and second and first.amounts["search"] is None:
                first.amounts["search"] = second.amounts["search"]
            return first or second

        rows = rates_of(Schedule(at).cut_like(own, listed)) or [{}]
        return [Rate(model, provider, tier=tier, region=region, **row) for row in rows]

    def _quote(self, price: Price) -> Quote:
        return Quote("your prices", amounts_of(price, self._currency_rate))


def _aliased(name: str, pattern: str, target: str) -> str:
    """The new name, or nothing if the alias does not fit."""
    prefix, star, suffix = pattern.lower().partition("*")
    if not star:
        return target.lower() if name == prefix else ""
    if not (name.startswith(prefix) and name[len(prefix) :].endswith(suffix)):
        return ""
    return target.lower().replace("*", name[len(prefix) : len(name) - len(suffix)])
