"""Rates for a model: the user's own, then genai-prices' list prices, and never a guess."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatchcase
from importlib.util import find_spec
from itertools import pairwise, product
from typing import Annotated, Any, NamedTuple

import msgspec

from buddyledger.usage.fields import key_of
from buddyledger.usage.records import Pricing, Rate

# Raise this when resolution changes, and every store is repriced.
_VERSION = 1
# Patterns with at most one star. Users' aliases come first.
ALIASES = {"custom-local:*": "*", "*-ioa": "*", "glm-5.0": "glm-5"}
# genai-prices has only the cheapest of Zhipu's context tiers, and an agent's calls are rarely in
# it. The same models' international list has one price for any length.
_LISTED_BY = {"zhipuai": "zai"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WHOLE = Rate("", None)
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1_000_000)]


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One of the user's prices, per million tokens."""

    model: str = "*"
    provider: str | None = None
    since: date | None = None
    above_input: Annotated[int, msgspec.Meta(ge=0, le=2**40)] | None = None
    currency: str = "USD"
    input: _Amount
    output: _Amount
    cache_read: _Amount | None = None
    cache_write: _Amount | None = None
    cache_write_1h: _Amount | None = None
    input_audio: _Amount | None = None
    output_audio: _Amount | None = None


class _Schedule(NamedTuple):
    """Where prices change, and the source and prices at a moment for an input size."""

    days: set[int]
    seconds: set[int]
    inputs: set[int]
    at: Callable[[datetime, int], tuple[str, dict[str, float | None]] | None]


class PriceBook:
    def __init__(
        self, prices: Sequence[Price], aliases: Mapping[str, str], currency_rate: float = 1.0
    ) -> None:
        self._prices, self._currency_rate = prices, currency_rate
        self._aliases = [*aliases.items(), *ALIASES.items()]

    def pricing(self) -> Pricing:
        # Importing genai-prices takes longer than a whole report, so its file stands for it.
        spec = find_spec("genai_prices")
        data = os.stat(os.path.join(os.path.dirname((spec and spec.origin) or ""), "data.py"))
        foreign = any(price.currency != "USD" for price in self._prices)
        own = msgspec.json.encode([self._prices, self._aliases, foreign and self._currency_rate])
        return Pricing(key_of(_VERSION, data.st_size, data.st_mtime_ns, own), self.resolve)

    def names(self, model: str) -> list[str]:
        """The model's name, then what each alias in turn makes of it."""
        names, unused = [model.lower()], list(self._aliases)
        while found := next((a for a in unused if _aliased(names[-1], *a)), None):
            unused.remove(found)
            names.append(_aliased(names[-1], *found))
        return names

    def resolve(self, model: str, provider: str | None) -> list[Rate]:
        names = self.names(model)
        schedules = [self._own(names, provider), _listed(names[-1], provider)]
        rates = []
        for (day, until_day), (second, until_second), (above, up_to) in product(
            _spans(_WHOLE.from_day, (s.days for s in schedules), _WHOLE.until_day),
            _spans(_WHOLE.from_second, (s.seconds for s in schedules), _WHOLE.until_second),
            _spans(_WHOLE.above_input, (s.inputs for s in schedules), _WHOLE.up_to_input),
        ):
            moment = _EPOCH + timedelta(day, second)
            if found := next(filter(None, (s.at(moment, above + 1) for s in schedules)), None):
                bounds = day, until_day, second, until_second, above, up_to
                rates.append(Rate(model, provider, found[0], *bounds, **_completed(found[1])))
        return rates or [Rate(model, provider)]

    def _own(self, names: list[str], provider: str | None) -> _Schedule:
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

        def at(moment: datetime, size: int) -> tuple[str, dict[str, float | None]] | None:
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
            amounts = {name: getattr(price, name, None) for name in _LIST_KEYS}
            return "your prices", {n: a if a is None else a / divisor for n, a in amounts.items()}

        days = {(price.since - _EPOCH.date()).days for price in fitting if price.since}
        inputs = {price.above_input for price in fitting if price.above_input is not None}
        return _Schedule(days, set(), inputs, at)


_LIST_KEYS = {
    "input": "input_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "input_audio": "input_audio_mtok",
    "output": "output_mtok",
    "reasoning": "output_reasoning_mtok",
    "output_audio": "output_audio_mtok",
    "request": "requests_kcount",
}
# A part without a price of its own costs what its whole does.
_WHOLES = {
    "cache_read": "input",
    "cache_write": "input",
    "cache_write_1h": "cache_write",
    "input_audio": "input",
    "reasoning": "output",
    "output_audio": "output",
}


def _completed(amounts: dict[str, float | None]) -> dict[str, Any]:
    complete: dict[str, float] = {}
    for name, amount in amounts.items():
        complete[name] = complete.get(_WHOLES.get(name, ""), 0.0) if amount is None else amount
    return complete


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


def _listed(name: str, provider_id: str | None) -> _Schedule:
    import genai_prices
    from genai_prices import data_snapshot, types

    snapshot = data_snapshot.get_snapshot()
    # An instrumented client names its own maker as the provider, whoever it is pointed at.
    for wanted in dict.fromkeys([provider_id, None]):
        try:
            found = snapshot.find_provider(name, wanted, None).id
            provider, model = snapshot.find_provider_model(
                name, None, _LISTED_BY.get(found, found), None
            )
            break
        except LookupError:
            continue
    else:
        return _Schedule(set(), set(), set(), lambda moment, size: None)
    source = f"genai-prices {genai_prices.__version__}, {provider.id}/{model.id}"

    def at(moment: datetime, size: int) -> tuple[str, dict[str, float | None]] | None:
        prices = model.get_prices(moment)
        if prices.input_mtok is None and any(vars(prices).values()):
            return None  # Priced by the hour, the page or the image.
        amounts = {n: _tier(getattr(prices, key), size) for n, key in _LIST_KEYS.items()}
        return source, amounts | {"request": (amounts["request"] or 0.0) * 1000}

    schedule = _Schedule(set(), set(), set(), at)
    variants = (
        model.prices
        if isinstance(model.prices, list)
        else [types.ConditionalPrice(prices=model.prices)]
    )
    for variant in variants:
        rule = variant.constraint
        if isinstance(rule, types.StartDateConstraint):
            schedule.days.add((rule.start_date - _EPOCH.date()).days)
        elif rule:
            for clock in (rule.start_time, rule.end_time):
                moment = datetime.combine(_EPOCH, clock, clock.tzinfo or UTC)
                schedule.seconds.add((moment - _EPOCH).seconds)
        for price in vars(variant.prices).values():
            schedule.inputs.update(tier.start for tier in getattr(price, "tiers", ()))
    return schedule


def _tier(price: Any, size: int) -> float | None:
    if hasattr(price, "tiers"):
        price = next((t.price for t in reversed(price.tiers) if size > t.start), price.base)
    return None if price is None else float(price)
