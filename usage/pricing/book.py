"""Rates for a model: the user's own, then genai-prices' list prices, and never a guess."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise, product

import msgspec

from buddyledger.model.counts import Counts
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of
from buddyledger.usage.pricing.costs import Cost, cost_of
from buddyledger.usage.pricing.price_list import (
    EPOCH,
    LIST_KEYS,
    Amounts,
    Schedule,
    completed,
    is_self_hosted,
    list_stamp,
    listed,
)
from buddyledger.usage.pricing.rates import Pricing, Rate
from buddyledger.usage.responses import Response

# Raise this when the choice of rates or a cost formula changes, and every store is repriced.
_VERSION = 4
# Patterns with at most one star. Users' aliases come first.
ALIASES = {"custom-local:*": "*", "*-ioa": "*", "glm-5.0": "glm-5"}
# A region and a maker, or a maker that no other host writes with a dot.
_BEDROCK_ID = re.compile(r"(^|/)((us|us-gov|eu|apac|au|ca|jp|global)\.\w+|anthropic|amazon)\.[a-z]")
_VERTEX_DATE = re.compile(r"^(claude-.+)@(?=\d{8})")
_WHOLE = Rate("", None)
_MOST = 1_000_000


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One of the user's prices, per million tokens."""

    model: str = "*"
    provider: str | None = None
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

    def __post_init__(self) -> None:
        for name in (*LIST_KEYS, "above_input"):
            value, most = getattr(self, name, None), 2**40 if name == "above_input" else _MOST
            if value is None and name not in ("input", "output"):
                continue
            if not (isinstance(value, int | float) and 0 <= value <= most):
                raise ValueError(f"{name} must be a number from 0 to {most:,}, not {value!r}")
        msgspec.structs.force_setattr(self, "currency", self.currency.upper())


class _Settings(msgspec.Struct):
    prices: list[Price] = []
    aliases: dict[str, str] = {}
    currency_rate: float | None = None


class PriceBook:
    """`currency_rate` is what 1 USD is in the other currency that prices may be given in."""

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
        """From a settings file's content, as `tomllib` gives it. Its other keys are ignored."""
        known = msgspec.convert(settings, _Settings)
        return cls(known.prices, known.aliases, known.currency_rate)

    def cost(
        self, response: Response, *, model: str | None = None, at: datetime | None = None
    ) -> Cost:
        """A response's cost, with its side calls'. `model` and `at` replace its own."""
        at_ms = at.timestamp() * 1000 if at else response.created_ms or time.time() * 1000
        day, second = divmod(int(at_ms) // 1000, DAY_MS // 1000)

        def one(name: str | None, counts: Counts) -> Cost:
            fitting = (
                rate
                for rate in (self._rates(name, response.provider) if name else ())
                if rate.from_day <= day < rate.until_day
                and rate.from_second <= second < rate.until_second
                and rate.above_input < (counts.input_tokens or 0) <= rate.up_to_input
            )
            return cost_of(name, counts, next(fitting, None))

        side_costs = (one(call.model, call.counts) for call in response.side_calls)
        return sum(side_costs, one(model or response.model, response.counts))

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

    def resolve(self, model: str, provider: str | None) -> list[Rate]:
        names = self.names(model)
        schedules = [self._own(names, provider)]
        # Nobody lists what a model costs on one's own machine, unless an alias says it is another.
        if names[1:] or not is_self_hosted(provider):
            schedules.append(_listed_at_host(names[-1], provider))
        rates = []
        for (day, until_day), (second, until_second), (above, up_to) in product(
            _spans(_WHOLE.from_day, (s.days for s in schedules), _WHOLE.until_day),
            _spans(_WHOLE.from_second, (s.seconds for s in schedules), _WHOLE.until_second),
            _spans(_WHOLE.above_input, (s.inputs for s in schedules), _WHOLE.up_to_input),
        ):
            moment = EPOCH + timedelta(day, second)
            if found := next(filter(None, (s.at(moment, above + 1) for s in schedules)), None):
                bounds = day, until_day, second, until_second, above, up_to
                rates.append(Rate(model, provider, found[0], *bounds, **found[1]))
        return rates or [Rate(model, provider)]

    def _own(self, names: list[str], provider: str | None) -> Schedule:
        def closeness(price: Price) -> tuple[object, ...]:
            exact = price.model.lower() in names
            return (
                *(exact, exact and -names.index(price.model.lower()), len(price.model)),
                *(price.provider is not None, price.since or date.min, price.above_input or 0),
            )

        fitting = [
            price
            for price in self._prices
            if any(
                name == price.model.lower() or fnmatchcase(name, price.model.lower())
                for name in names
            )
            and (price.provider is None or price.provider.lower() == (provider or "").lower())
        ]

        def at(moment: datetime, size: int) -> tuple[str, Amounts] | None:
            active = [
                price
                for price in fitting
                if (price.since or date.min) <= moment.date()
                and (price.above_input is None or size > price.above_input)
            ]
            if not active:
                return None
            price = max(reversed(active), key=closeness)
            divisor = 1.0 if price.currency == "USD" else self._currency_rate
            amounts = {name: getattr(price, name, None) for name in LIST_KEYS}
            in_usd = {name: a if a is None else a / divisor for name, a in amounts.items()}
            return "your prices", completed(in_usd)

        days = {(price.since - EPOCH.date()).days for price in fitting if price.since}
        inputs = {price.above_input for price in fitting if price.above_input is not None}
        return Schedule(days, set(), inputs, at)


def _listed_at_host(name: str, provider: str | None) -> Schedule:
    """A client on Bedrock or Vertex names no provider, or the model's maker, but the name tells."""
    if _BEDROCK_ID.search(name):
        return listed(name, "aws")
    return listed(_VERTEX_DATE.sub(r"\1-", name), provider)


def _aliased(name: str, pattern: str, target: str) -> str:
    """The new name, or nothing if the alias does not fit."""
    prefix, star, suffix = pattern.lower().partition("*")
    if not star:
        return target.lower() if name == prefix else ""
    if not (name.startswith(prefix) and name[len(prefix) :].endswith(suffix)):
        return ""
    return target.lower().replace("*", name[len(prefix) : len(name) - len(suffix)])


def _spans(low: int, cuts: Iterable[set[int]], high: int) -> list[tuple[int, int]]:
    inner = {cut for group in cuts for cut in group if low < cut < high}
    return list(pairwise([low, *sorted(inner), high]))
