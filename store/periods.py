"""Which days share a published file. A period is named by the start of its dates, as in 2026-09.

A change rewrites its whole file, so a busy period is split. A quiet one is not, or a few calls with
stray dates would each take a file, and every report would open them all.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta

Day = tuple[int, str, int]  # Its number since 1970, its stamp, and how many observations it has.
NO_PERIOD = "none"
# The most observations in one file, by the length of its name: a century, decade, year or month.
MOST_OBSERVATIONS = {2: 4_000, 3: 4_000, 4: 4_000, 7: 50_000}
_EPOCH = date(1970, 1, 1)
_LENGTHS = (*MOST_OBSERVATIONS, len("2026-09-29"))


def group_days(days: Sequence[Day]) -> dict[str, list[Day]]:
    # Without any day there is still a file for each table, to give the views their columns.
    return _split(days, 0) or {NO_PERIOD: [(0, "", 0)]}


def _split(days: Sequence[Day], level: int) -> dict[str, list[Day]]:
    length, parts = _LENGTHS[level], defaultdict(list)
    for day in days:
        parts[str(_EPOCH + timedelta(day[0]))[:length]].append(day)
    found: dict[str, list[Day]] = {}
    for name, own in parts.items():
        is_busy = sum(count for _, _, count in own) > MOST_OBSERVATIONS.get(length, float("inf"))
        found |= _split(own, level + 1) if is_busy else {name: own}
    return found


def bounds(period: str) -> tuple[date, date]:
    """A period's first day, and the day after its last."""
    if len(period) <= 4:
        years = 10 ** (4 - len(period))
        return date(int(period) * years, 1, 1), date((int(period) + 1) * years, 1, 1)
    if period.count("-") == 2:
        day = date.fromisoformat(period)
        return day, day + timedelta(1)
    first = date.fromisoformat(f"{period}-01")
    return first, (first + timedelta(31)).replace(day=1)
