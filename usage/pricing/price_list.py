"""genai-prices' list prices, where they are for the very model and part that is asked about."""

import logging
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from buddyledger.usage.pricing.schedules import (
    EPOCH,
    Point,
    Quote,
    Schedule,
    completed,
    day_number,
)

log = logging.getLogger(__name__)

# genai-prices has only the cheapest of Zhipu's context tiers, and an agent's calls are rarely in
# it. The same models' international list has one price for any length.
_LISTED_BY = {"zhipuai": "zai"}
_KEYS = {
    "input": "input_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "input_audio": "input_audio_mtok",
    "output": "output_mtok",
    "reasoning": "output_reasoning_mtok",
    "output_audio": "output_audio_mtok",
    "request": "requests_kcount",
    "search": "web_searches_kcount",
}
# No count says how much of an output is of these kinds, which cost many times what text does.
_UNCOUNTED = ("output_image_mtok", "output_video_mtok")
# The list matches many names by their start. A tag, size, format or speed makes it another model.
_VARIANT = re.compile(
    r":(?!\d+$)[^:/]+$"
    r"|(?<![a-z\d.])(?:[\d.x]+b|distill|gguf|mlx|awq|gptq|i?q\d|fast|highspeed)(?![a-z\d])"
)
_TIER_KEYS = {"speed", "service_tier", "processing"}


class Entry(NamedTuple):
    id: str  # As provider/model.
    standard: Schedule
    in_tier: Schedule | None  # For the tier that was asked about, if the entry has it.


def find_entry(places: Iterable[tuple[str, str | None]], tier: str) -> Entry | None:
    """The first of these names that its provider lists, or its maker where that is None.

    A genai-prices that cannot be read lists nothing.
    """
    try:
        for name, provider_id in dict.fromkeys(places):
            if entry := _read_entry(name, provider_id, tier):
                entry.standard.at(Point(0, 0, 0, 0))  # So that it fails here, if at all.
                return entry
    except (ImportError, AttributeError, TypeError):
        _warn_of_newer_list()
    return None


@cache
def _warn_of_newer_list() -> None:
    log.warning(
        "This genai-prices is too new for this buddyledger, so some models have no list price. "
        "Upgrade buddyledger, or install the genai-prices that you had before."
    )


def _read_entry(name: str, provider_id: str | None, tier: str) -> Entry | None:
    import genai_prices
    from genai_prices import data_snapshot

    snapshot = data_snapshot.get_snapshot()
    try:
        found = snapshot.find_provider(name, provider_id, None).id
        provider, model = snapshot.find_provider_model(
            name, None, _LISTED_BY.get(found, found), None
        )
    except LookupError:
        return None
    known_as = f"{model.id} {model.match}".lower()
    # A fine-tuned model's name ends in its owner and id.
    if not name.startswith("ft:") and any(v not in known_as for v in _VARIANT.findall(name)):
        return None
    # Google lists a price for audio wherever it is not that of text, and speech is all audio.
    audio_as_text = provider.id == "google" or "tts" in model.id
    entry_id = f"{provider.id}/{model.id}"
    source = f"genai-prices {genai_prices.__version__}, {entry_id}"
    # A host that borrows the maker's entry has the maker's standard prices, but not its tiers.
    is_own = any(model is own for own in provider.models)
    variants = [
        variant
        for variant in model.price_variants or ()
        if is_own
        and variant.when.keys() <= _TIER_KEYS
        and "+".join(sorted(variant.when.values())) == tier
    ]
    in_tier = _schedule(model, variants, f"{source}, {tier}", audio_as_text) if variants else None
    return Entry(entry_id, _schedule(model, [], source, audio_as_text), in_tier)


def _schedule(model: Any, variants: list[Any], source: str, audio_as_text: bool) -> Schedule:
    """The prices in the tier that the variants are of, or without any the standard ones."""
    from genai_prices import types

    context = {key: value for variant in variants for key, value in variant.when.items()}

    def at(point: Point) -> Quote | None:
        moment = point.moment
        if variants and all(v.constraint and not v.constraint.active(moment) for v in variants):
            return None  # The list would give the standard prices.
        prices = model.get_prices(moment, context)
        if prices.input_mtok is None and any(vars(prices).values()):
            return None  # Priced by the hour, the page or the image.
        if any(getattr(prices, key) not in (None, prices.output_mtok) for key in _UNCOUNTED):
            return None
        stated = {name: _at_size(getattr(prices, key), point.size) for name, key in _KEYS.items()}
        request, search = stated["request"] or 0.0, stated["search"]
        fees = {"request": request * 1000, "search": search and search * 1000}
        audio = {} if audio_as_text else {n: stated[n] for n in ("input_audio", "output_audio")}
        return Quote(source, completed(stated) | fees | audio)

    days, seconds, inputs = set(), set(), set[int]()
    is_dated = isinstance(model.prices, list)
    standard = model.prices if is_dated else [types.ConditionalPrice(prices=model.prices)]
    for conditional in (*standard, *variants):
        rule = conditional.constraint
        if isinstance(rule, types.StartDateConstraint):
            days.add(day_number(rule.start_date))
        elif rule:
            for clock in (rule.start_time, rule.end_time):
                moment = datetime.combine(EPOCH, clock, clock.tzinfo or UTC)
                seconds.add((moment - EPOCH).seconds)
        for price in vars(conditional.prices).values():
            inputs.update(step.start for step in getattr(price, "tiers", ()))
    return Schedule(at, days, seconds=seconds, inputs=inputs)


def _at_size(price: Any, size: int) -> float | None:
    if hasattr(price, "tiers"):
        price = next((t.price for t in reversed(price.tiers) if size > t.start), price.base)
    return None if price is None else float(price)
