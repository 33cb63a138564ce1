"""A call's input and output, cut into parts that do not overlap and add up to the whole."""

from buddyledger.reports.totals import Row

# Each cost column is rounded by itself, so their sum may be a few millionths off the total.
_ROUNDING_POINTS = 1e-4


def parts_of(call: Row, rate: Row | None) -> Row:
    """Tokens, points and points a token for each. A part that no source reported is unknown.

    Without a cache figure, or a reasoning figure, the rest of that side is `unsplit`.
    """
    sides = {"input": _input(call, rate), "output": _output(call)}
    for name, side in sides.items():
        for part in side["parts"]:
            # A part without a rate of its own has that of its side.
            part["rate"] = rate and rate.get(part["name"], rate[name])
    total = call["cost_points"]
    fee = None if total is None else total - sum(side["points"] or 0 for side in sides.values())
    return sides | {"request_points": round(fee, 6) if fee and fee > _ROUNDING_POINTS else None}


def _input(call: Row, rate: Row | None) -> Row:
    whole, uncached, audio = (call[f"{n}_tokens"] for n in ("input", "uncached", "input_audio"))
    missed = whole if uncached is None else uncached
    # Audio is part of the uncached input, as it is when the call is priced.
    audio = None if audio is None or missed is None else min(audio, missed)
    rest = _less(missed, audio), _less(call["uncached_points"], call["input_audio_points"])
    parts = {
        "uncached": (None, None) if uncached is None else rest,
        "cache_read": (call["cache_read_tokens"], call["cache_read_points"]),
        "cache_write": (call["cache_write_tokens"], call["cache_write_points"]),
    }
    if kept_long := call["cache_write_1h_tokens"]:
        points = round(kept_long * rate["cache_write_1h"], 6) if rate else None
        written, cost = parts["cache_write"]
        parts["cache_write"] = _less(written, kept_long), _less(cost, points)
        parts["cache_write_1h"] = kept_long, points
    parts["input_audio"] = audio, call["input_audio_points"]
    if uncached is None and whole is not None:
        parts["unsplit"] = rest
    costs = [call[f"{name}_points"] for name in ("uncached", "cache_read", "cache_write")]
    return _side(whole, None if None in costs else round(sum(costs), 6), parts)


def _output(call: Row) -> Row:
    whole, thought, audio = (call[f"{n}_tokens"] for n in ("output", "reasoning", "output_audio"))
    rest = (
        _less(whole, thought, audio),
        _less(call["output_points"], call["reasoning_points"], call["output_audio_points"]),
    )
    parts = {
        "text": (None, None) if thought is None else rest,
        "reasoning": (thought, call["reasoning_points"]),
        "output_audio": (audio, call["output_audio_points"]),
    }
    if thought is None and whole is not None:
        parts["unsplit"] = rest
    return _side(whole, call["output_points"], parts)


def _less(whole: float | None, *parts: float | None) -> float | None:
    return None if whole is None else max(round(whole - sum(part or 0 for part in parts), 6), 0)


def _side(
    tokens: int | None, points: float | None, parts: dict[str, tuple[float | None, float | None]]
) -> Row:
    listed = [
        {"name": name, "tokens": count, "points": None if count is None else cost}
        for name, (count, cost) in parts.items()
    ]
    return {"tokens": tokens, "points": points, "parts": listed}
