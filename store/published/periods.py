"""Which days share a published file.

A change rewrites its whole file, so a busy period is split. A quiet one is not, or a few calls with
stray dates would each take a file, and every report would open them all.

A period is named by the start of its dates, as in 2026-09, or 2026-09-1 for the 10th to the 19th.
The two parts of the present one are named by their first and last day: 2026-09-01--2026-09-28.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta

Day = tuple[int, str, int]  # Its number since 1970, its version, and how many observations it has.
NO_PERIOD = "none"
QUIET = 4_000
# The most observations in one file, by the length of its name: from a century down to ten days.
MOST_OBSERVATIONS = {2: QUIET, 3: QUIET, 4: QUIET, 7: 50_000, 9: 50_000}
_EPOCH = date(1970, 1, 1)
_LENGTHS = (*MOST_OBSERVATIONS, len("2026-09-29"))
_ONE_DAY = timedelta(1)


def group_days(days: Sequence[Day], today: date = date.max) -> dict[str, list[Day]]:
    """The days by period. Most changes are today's, so a busy period's earlier days stand apart."""
    found = {}
    for name, own in _split(days, 0).items():
        start, end = bounds(name)
        past = [day for day in own if _date(day[0]) < today < end]
        if _observations(past) > QUIET:
            # Not yesterday, or every midnight would rename the file.
            last = _date(past[-1][0])
            found[f"{start}--{last}"] = past
            if rest := own[len(past) :]:
                found[f"{last + _ONE_DAY}--{end - _ONE_DAY}"] = rest
        else:
            found[name] = own
    # Without any day there is still a file for each table, to give the views their columns.
    return found or {NO_PERIOD: [(0, "", 0)]}


def _split(days: Sequence[Day], level: int) -> dict[str, list[Day]]:
    length, parts = _LENGTHS[level], defaultdict(list)
    for day in days:
        parts[str(_date(day[0]))[:length]].append(day)
    found: dict[str, list[Day]] = {}
    for name, own in parts.items():
        is_busy = _observations(own) > MOST_OBSERVATIONS.get(length, float("inf"))
        found |= _split(own, level + 1) if is_busy else {name: own}
    return found


def _date(number: int) -> date:
    return _EPOCH + timedelta(number)


def _observations(days: Sequence[Day]) -> int:
    return sum(count for _, _, count in days)


def bounds(period: str) -> tuple[date, date]:
    """A period's first day, and the day after its last."""
    if len(period) <= 4:
        years = 10 ** (4 - len(period))
        return date(int(period) * years, 1, 1), date((int(period) + 1) * years, 1, 1)
    if len(period) >= len("2026-09-29"):
        return date.fromisoformat(period[:10]), date.fromisoformat(period[-10:]) + _ONE_DAY
    month = date.fromisoformat(f"{period[:7]}-01")
    days = [day for n in range(31) if str(day := month + timedelta(n)).startswith(period)]
    return days[0], days[-1] + _ONE_DAY
