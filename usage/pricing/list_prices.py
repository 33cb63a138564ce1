"""A call's list prices: the entry that a model's name stands for, in its tier and region."""

import os
import re
from importlib.util import find_spec

from buddyledger.usage.pricing.price_list import Entry, find_entry
from buddyledger.usage.pricing.schedules import UNPRICED, Schedule
from buddyledger.usage.pricing.supplement import TABLES, supplement
from buddyledger.usage.terms import STANDARD

# A region and a maker, or a maker that no other host writes with a dot.
_BEDROCK_ID = re.compile(r"(^|/)((us|us-gov|eu|apac|au|ca|jp|global)\.\w+|anthropic|amazon)\.[a-z]")
_VERTEX_DATE = re.compile(r"^(claude-.+)@(?=\d{8})")
# Any other prefix may be a user's own copy of a model, or a host with other prices.
_MAKERS_PREFIX = re.compile(
    r"^(.*publishers/\w+/)?((models|anthropic|openai|google|gemini|x-?ai|mistral(ai)?|cohere"
    r"|deepseek(-ai)?|moonshot(ai)?|z-?ai(-org)?|zhipu(ai)?|minimax(ai)?|qwen|alibaba|dashscope"
    r"|tencent)/)+"
)
_SELF_HOSTED = re.compile(r"ollama|lm.?studio|llama.?cpp|llamafile|vllm|sglang|localai")


def is_self_hosted(provider: str | None) -> bool:
    return bool(_SELF_HOSTED.match((provider or "").lower()))


def without_maker(name: str) -> str:
    return _MAKERS_PREFIX.sub("", name)


def list_stamp() -> str:
    """The sizes and times of the files with list prices. Loading them is slower than a report."""
    spec = find_spec("genai_prices")
    files = []
    for folder in (os.path.dirname((spec and spec.origin) or ""), TABLES):
        with os.scandir(folder) as entries:
            files += [
                (e.name, e.stat().st_size, e.stat().st_mtime_ns) for e in entries if e.is_file()
            ]
    return str(sorted(files))


def list_prices(name: str, provider: str | None, tier: str, region: str | None) -> Schedule:
    """A model's list prices. In a tier or a region without a known rate it has none."""
    tables, entry = supplement(), _entry(name, provider, tier)
    if entry is None:
        return UNPRICED
    schedule = entry.standard if tier == STANDARD else entry.in_tier
    if schedule is None:
        surcharge = tables.surcharge(entry.id, tier=tier)
        schedule = surcharge.added_to(entry.standard) if surcharge else UNPRICED
    if peak := tables.peak(entry.id):
        schedule = peak.added_to(schedule)
    if region:
        surcharge = tables.surcharge(entry.id, region=region)
        schedule = surcharge.added_to(schedule) if surcharge else UNPRICED
    return schedule


def _entry(name: str, provider: str | None, tier: str) -> Entry | None:
    # A client on Bedrock or Vertex names no provider, or the model's maker, but the name tells.
    if _BEDROCK_ID.search(name):
        provider = "aws"
    elif name.startswith("openrouter/"):
        name, provider = name.removeprefix("openrouter/"), "openrouter"
    tables, bare = supplement(), _VERTEX_DATE.sub(r"\1-", without_maker(name))
    spellings = [name, bare] if "/" in name else [bare]
    # An instrumented client names its own maker as the provider, whoever it is pointed at.
    places = [(spelling, host) for spelling in spellings for host in (provider, None)]
    entry = find_entry([*places, (tables.listed_name(bare), None)], tier)
    if schedule := tables.schedule(bare, entry and entry.id):
        return Entry(bare, schedule, None)
    # OpenRouter writes every model as maker/model, and has many that no maker lists.
    return entry or (find_entry([(name, "openrouter")], tier) if "/" in name else None)
