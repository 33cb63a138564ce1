"""Rounding that keeps a sum."""

from collections.abc import Sequence


def round_to_total(values: Sequence[float], total: float, digits: int) -> list[float]:
    """Values that add up to about `total`, rounded so that they add up to it as it is rounded."""
    scale = 10**digits
    exact = [max(value, 0) * scale for value in values]
    whole = [round(value) for value in exact]
    missing = round(round(total, digits) * scale) - sum(whole)
    step = 1 if missing > 0 else -1
    # Those that rounding moved furthest the other way give way first. Nothing stays nothing.
    movable = [n for n, value in enumerate(exact) if (value if step > 0 else whole[n]) > 0]
    movable.sort(key=lambda n: step * (whole[n] - exact[n]))
    for n in movable[: abs(missing)]:
        whole[n] += step
        missing -= step
    if whole:  # Any more is the error of floats, in a very large sum.
        whole[whole.index(max(whole))] += missing
    return [value / scale if digits else value for value in whole]
