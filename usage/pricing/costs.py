"""A call's cost in points, part by part. `store.published.costs` has the same in SQL."""

import msgspec

from buddyledger.model.counts import Counts
from buddyledger.usage.pricing.rates import Rate
from buddyledger.usage.terms import NO_TERMS, STANDARD, Terms

POINTS_PER_USD = 1_000_000


class Cost(msgspec.Struct, frozen=True):
    """A cost in points, which are millionths of a USD.

    `cost_points` is the sum of the next six fields, which include audio and reasoning.
    """

    cost_points: float | None = None
    uncached_points: float | None = None
    cache_read_points: float | None = None
    cache_write_points: float | None = None
    output_points: float | None = None
    request_points: float | None = None
    search_points: float | None = None
    input_audio_points: float | None = None
    reasoning_points: float | None = None
    output_audio_points: float | None = None
    saved_points: float | None = None
    sources: tuple[str, ...] = ()  # Of the rates.
    unpriced: tuple[str, ...] = ()  # What lacks a price, and so leaves every figure unknown.

    @property
    def cost_usd(self) -> float | None:
        return None if self.cost_points is None else round(self.cost_points / POINTS_PER_USD, 12)

    def __add__(self, other: "Cost") -> "Cost":
        if not isinstance(other, Cost):
            return NotImplemented
        if unpriced := tuple(dict.fromkeys(self.unpriced + other.unpriced)):
            return Cost(unpriced=unpriced)
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in _POINTS}
        sums = {name: b if a is None else round(a + (b or 0), 6) for name, (a, b) in pairs.items()}
        return Cost(**sums, sources=tuple(dict.fromkeys(self.sources + other.sources)))

    def __radd__(self, other: int) -> "Cost":
        """Lets `sum` work, which starts with 0."""
        return self if other == 0 else NotImplemented

    def to_dict(self) -> dict[str, object]:
        return msgspec.structs.asdict(self) | {"cost_usd": self.cost_usd}


_POINTS = [name for name in Cost.__struct_fields__ if name.endswith("_points")]


def cost_of(model: str | None, counts: Counts, rate: Rate | None, terms: Terms = NO_TERMS) -> Cost:
    input_tokens, output_tokens = counts.totals
    if input_tokens is None and output_tokens is None and not terms.searches:
        return Cost()
    if rate is None or rate.source is None:
        special = [name for name in (terms.tier, terms.region) if name not in (None, STANDARD)]
        return Cost(unpriced=(": ".join(filter(None, [model or "no model named", *special])),))
    read, written = counts.cache_read_tokens or 0, counts.cache_write_tokens or 0
    written_1h, reasoning = counts.cache_write_1h_tokens or 0, counts.reasoning_tokens or 0
    missed = max((input_tokens or 0) - read - written, 0)
    # No source says how much of the audio was cached, so it is taken as uncached.
    audio = {
        "input_audio": min(counts.input_audio_tokens or 0, missed),
        "output_audio": counts.output_audio_tokens or 0,
    }
    lacking = [part for part in audio if audio[part] and getattr(rate, part) is None]
    if terms.searches and rate.search is None:
        lacking.append("web_search")
    if lacking:
        return Cost(unpriced=tuple(f"{model}: {part}" for part in lacking))

    def points(**tokens: int) -> float:
        return round(float(sum(n * getattr(rate, part) for part, n in tokens.items() if n)), 6)

    input_audio, output_audio = audio.values()
    uncached = points(input=missed - input_audio, input_audio=input_audio)
    cache_read = points(cache_read=read)
    cache_write = points(cache_write=written - written_1h, cache_write_1h=written_1h)
    text = max((output_tokens or 0) - reasoning - output_audio, 0)
    has_output = output_tokens is not None or reasoning + output_audio > 0
    output = points(output=text, reasoning=reasoning, output_audio=output_audio)
    request, search = points(request=1), points(search=terms.searches or 0)
    return Cost(
        cost_points=round(uncached + cache_read + cache_write + output + request + search, 6),
        uncached_points=None if input_tokens is None else uncached,
        cache_read_points=cache_read,
        cache_write_points=cache_write,
        output_points=output if has_output else None,
        request_points=request,
        search_points=search,
        input_audio_points=points(input_audio=input_audio),
        reasoning_points=points(reasoning=reasoning),
        output_audio_points=points(output_audio=output_audio),
        saved_points=round(points(input=read + written) - cache_read - cache_write, 6),
        sources=(rate.source,),
    )
