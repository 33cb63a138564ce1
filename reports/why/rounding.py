"""Rounding that keeps a sum."""

from collections.abc import Sequence


def round_to_total(values: Sequence[float], total: float, digits: int) -> list[float]:
    """Round values that add up to about `total`, so that their sum is the rounded total."""
    scale = 10**digits
    exact = [max(value, 0) * scale for value in values]
    whole = [round(value) for value in exact]
    missing = round(round(total, digits) * scale) - sum(whole)
    step = 1 if missing > 0 else -1
    # The values with the largest rounding error are adjusted first. A zero is never adjusted.
    movable = [n for n, value in enumerate(exact) if (value if step > 0 else whole[n]) > 0]
    movable.sort(key=lambda n: step * (whole[n] - exact[n]))
    for n in movable[: abs(missing)]:
        whole[n] += step
        missing -= step
    if whole:  # What is still missing is floating-point error in a very large sum.
        whole[whole.index(max(whole))] += missing
    return [value / scale if digits else value for value in whole]
