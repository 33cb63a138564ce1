"""A call's input and output, cut into parts that do not overlap and add up to the whole."""

import msgspec

from buddyledger.reports.calls import Call, Rate

# Each cost column is rounded by itself, so their sum may be a few millionths off the total.
_ROUNDING_POINTS = 1e-4
_TokensAndPoints = dict[str, tuple[float | None, float | None]]


class Part(msgspec.Struct):
    """A part that no source reported is unknown."""

    name: str
    tokens: float | None
    points: float | None
    rate: float | None  # Points a token.


class Side(msgspec.Struct):
    """Without a cache figure, or a reasoning figure, the rest of a side is the part `unsplit`."""

    tokens: int | None
    points: float | None
    parts: list[Part]


class Parts(msgspec.Struct):
    input: Side
    output: Side
    request_points: float | None  # The fees for the request and its web searches.


def parts_of(call: Call, rate: Rate | None) -> Parts:
    sent, written = _input(call, rate), _output(call, rate)
    total = call.cost_points
    fee = 0 if total is None else total - ((sent.points or 0) + (written.points or 0))
    return Parts(sent, written, round(fee, 6) if fee > _ROUNDING_POINTS else None)


def _input(call: Call, rate: Rate | None) -> Side:
    whole, uncached, audio = call.input_tokens, call.uncached_tokens, call.input_audio_tokens
    missed = whole if uncached is None else uncached
    # Audio is part of the uncached input, as it is when the call is priced.
    audio = None if audio is None or missed is None else min(audio, missed)
    rest = _less(missed, audio), _less(call.uncached_points, call.input_audio_points)
    parts: _TokensAndPoints = {
        "uncached": (None, None) if uncached is None else rest,
        "cache_read": (call.cache_read_tokens, call.cache_read_points),
        "cache_write": (call.cache_write_tokens, call.cache_write_points),
    }
    if one_hour := call.cache_write_1h_tokens:
        points = round(one_hour * rate.cache_write_1h, 6) if rate else None
        written, cost = parts["cache_write"]
        parts["cache_write"] = _less(written, one_hour), _less(cost, points)
        parts["cache_write_1h"] = one_hour, points
    parts["input_audio"] = audio, call.input_audio_points
    if uncached is None and whole is not None:
        parts["unsplit"] = rest
    costs = [call.uncached_points, call.cache_read_points, call.cache_write_points]
    total = None if None in costs else round(sum(cost or 0.0 for cost in costs), 6)
    return Side(whole, total, _listed(parts, rate, "input"))


def _output(call: Call, rate: Rate | None) -> Side:
    whole, reasoning, audio = call.output_tokens, call.reasoning_tokens, call.output_audio_tokens
    rest = (
        _less(whole, reasoning, audio),
        _less(call.output_points, call.reasoning_points, call.output_audio_points),
    )
    parts: _TokensAndPoints = {
        "text": (None, None) if reasoning is None else rest,
        "reasoning": (reasoning, call.reasoning_points),
        "output_audio": (audio, call.output_audio_points),
    }
    if reasoning is None and whole is not None:
        parts["unsplit"] = rest
    return Side(whole, call.output_points, _listed(parts, rate, "output"))


def _less(whole: float | None, *parts: float | None) -> float | None:
    return None if whole is None else max(round(whole - sum(part or 0 for part in parts), 6), 0)


def _listed(parts: _TokensAndPoints, rate: Rate | None, side: str) -> list[Part]:
    """A part without a rate of its own has that of its side."""
    usual = getattr(rate, side, None)
    return [
        Part(name, tokens, None if tokens is None else points, getattr(rate, name, usual))
        for name, (tokens, points) in parts.items()
    ]
