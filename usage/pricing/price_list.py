"""genai-prices' list prices, where they are for the very model and part that is asked about."""

import logging
import os
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

log = logging.getLogger(__name__)

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
Amounts = dict[str, Any]  # USD per million tokens, or None, by the names of a Rate.
# genai-prices has only the cheapest of Zhipu's context tiers, and an agent's calls are rarely in
# it. The same models' international list has one price for any length.
_LISTED_BY = {"zhipuai": "zai"}
LIST_KEYS = {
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
# No count says how much of an output is of these kinds, which cost many times what text does.
_UNCOUNTED = ("output_image_mtok", "output_video_mtok")
# A part without a price of its own costs what its whole does.
_WHOLES = {
    "cache_read": "input",
    "cache_write": "input",
    "cache_write_1h": "cache_write",
    "input_audio": "input",
    "reasoning": "output",
    "output_audio": "output",
}
# The list matches many names by their start. A tag, a size or a format makes it another model.
_VARIANT = re.compile(
    r":(?!\d+$)[^:/]+$|(?<![a-z\d.])(?:[\d.x]+b|distill|gguf|mlx|awq|gptq|i?q\d)(?![a-z\d])"
)
_SELF_HOSTED = re.compile(r"ollama|lm.?studio|llama.?cpp|llamafile|vllm|sglang|localai")


class Schedule(NamedTuple):
    """Where prices change, and the source and prices at a moment for an input size."""

    days: set[int]
    seconds: set[int]
    inputs: set[int]
    at: Callable[[datetime, int], tuple[str, Amounts] | None]


def unlisted() -> Schedule:
    return Schedule(set(), set(), set(), lambda moment, size: None)


def is_self_hosted(provider: str | None) -> bool:
    return bool(_SELF_HOSTED.match((provider or "").lower()))


def completed(amounts: Amounts) -> Amounts:
    complete: Amounts = {}
    for name, amount in amounts.items():
        complete[name] = complete.get(_WHOLES.get(name, ""), 0.0) if amount is None else amount
    return complete


def list_stamp() -> str:
    """The stamps of genai-prices' files. Importing it would take longer than a report."""
    spec = find_spec("genai_prices")
    with os.scandir(os.path.dirname((spec and spec.origin) or "")) as entries:
        files = [(e.name, e.stat().st_size, e.stat().st_mtime_ns) for e in entries if e.is_file()]
    return str(sorted(files))


def listed(name: str, provider_id: str | None) -> Schedule:
    """A model's list prices. A genai-prices that cannot be read leaves it unpriced."""
    try:
        schedule = _read_list(name, provider_id)
        schedule.at(datetime.now(UTC), 0)
    except (ImportError, AttributeError, TypeError):
        _warn_of_newer_list()
        return unlisted()
    return schedule


@cache
def _warn_of_newer_list() -> None:
    log.warning(
        "This genai-prices is too new for this buddyledger, so some models have no list price. "
        "Upgrade buddyledger, or install the genai-prices that you had before."
    )


def _read_list(name: str, provider_id: str | None) -> Schedule:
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
        return unlisted()
    known_as = f"{model.id} {model.match}".lower()
    # A fine-tuned model's name ends in its owner and id.
    if not name.startswith("ft:") and any(v not in known_as for v in _VARIANT.findall(name)):
        return unlisted()
    # Google lists a price for audio wherever it is not that of text, and speech is all audio.
    audio_as_text = provider.id == "google" or "tts" in model.id
    source = f"genai-prices {genai_prices.__version__}, {provider.id}/{model.id}"

    def at(moment: datetime, size: int) -> tuple[str, Amounts] | None:
        prices = model.get_prices(moment)
        if prices.input_mtok is None and any(vars(prices).values()):
            return None  # Priced by the hour, the page or the image.
        if any(getattr(prices, key) not in (None, prices.output_mtok) for key in _UNCOUNTED):
            return None
        amounts = {n: _tier(getattr(prices, key), size) for n, key in LIST_KEYS.items()}
        amounts["request"] = (amounts["request"] or 0.0) * 1000
        audio = {} if audio_as_text else {n: amounts[n] for n in ("input_audio", "output_audio")}
        return source, completed(amounts) | audio

    schedule = Schedule(set(), set(), set(), at)
    variants = (
        model.prices
        if isinstance(model.prices, list)
        else [types.ConditionalPrice(prices=model.prices)]
    )
    for variant in variants:
        rule = variant.constraint
        if isinstance(rule, types.StartDateConstraint):
            schedule.days.add((rule.start_date - EPOCH.date()).days)
        elif rule:
            for clock in (rule.start_time, rule.end_time):
                moment = datetime.combine(EPOCH, clock, clock.tzinfo or UTC)
                schedule.seconds.add((moment - EPOCH).seconds)
        for price in vars(variant.prices).values():
            schedule.inputs.update(tier.start for tier in getattr(price, "tiers", ()))
    return schedule


def _tier(price: Any, size: int) -> float | None:
    if hasattr(price, "tiers"):
        price = next((t.price for t in reversed(price.tiers) if size > t.start), price.base)
    return None if price is None else float(price)
