"""The user's calendar: time zones, `--since` and `--until`, and billing cycles."""

import calendar
import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.model.fields import EARLIEST_MS

_HOURS = {"h": 1, "d": 24, "w": 168, "小时": 1, "天": 24, "周": 168}
_RELATIVE = re.compile(rf"(\d{{1,5}}) ?({'|'.join(_HOURS)})")
_NAMED = re.compile(r"(?:(this|last)[ _-]?)?(week|month|cycle)")
RANGE_NAMES = (
    *("today", "yesterday", "week", "month", "cycle"),
    *("last-week", "last-month", "last-cycle"),
)
_CHINESE = {
    **dict.fromkeys(("今天", "今日"), "today"),
    **dict.fromkeys(("昨天", "昨日"), "yesterday"),
    **dict.fromkeys(("本周", "这周"), "week"),
    **dict.fromkeys(("本月", "这个月"), "month"),
    **dict.fromkeys(("上月", "上个月"), "last-month"),
    **dict.fromkeys(("上周期", "上个周期"), "last-cycle"),
    "上周": "last-week",
    "本周期": "cycle",
}
_PROBE_SECONDS = 14 * 86_400
# Windows knows its own zone only from 1970 to 3000.
SYSTEM_YEARS = range(1971, 3000)


def find_zone(name: str | None) -> tzinfo | None:
    """None is the system's zone, as it is for `datetime.astimezone`."""
    if name is None:
        return None
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        message = _("{name!r} is not a time zone. Use a name such as Asia/Shanghai.")
        raise UserError(message.format(name=name)) from None


def local_date(moment: datetime, zone: tzinfo | None) -> date:
    return moment.astimezone(zone or _system_zone(moment)).date()


def on_the_clock(moment: datetime, zone: tzinfo | None) -> datetime:
    """A stored time, which is in UTC and has no zone, in the user's zone."""
    return moment.replace(tzinfo=UTC).astimezone(zone)


def days_before(since: datetime | None, days: int) -> datetime | None:
    """An earlier start for a range. None is all time, as is a start in the year 1."""
    return since - timedelta(days) if since and since.year > 1 else None


def midnight(day: date, zone: tzinfo | None) -> datetime:
    return _in_utc(datetime.combine(day, time()), zone)


def _in_utc(moment: datetime, zone: tzinfo | None) -> datetime:
    return moment.replace(tzinfo=moment.tzinfo or zone or _system_zone(moment)).astimezone(UTC)


def _system_zone(moment: datetime) -> timezone | None:
    """None where every system can convert. Beyond that, the offset in the nearest such year."""
    if moment.year in SYSTEM_YEARS:
        return None
    year = min(max(moment.year, SYSTEM_YEARS[0]), SYSTEM_YEARS[-1])
    nearest = datetime(year, moment.month, min(moment.day, 28), tzinfo=UTC).astimezone()
    return timezone(nearest.utcoffset() or timedelta())


def read_length(text: str) -> timedelta | None:
    """A length such as `12h`, `7d` or `2w`."""
    match = _RELATIVE.fullmatch(text)
    return timedelta(hours=int(match[1]) * _HOURS[match[2]]) if match else None


def read_bound(
    text: str, zone: tzinfo | None, now: datetime, *, end: bool, cycle_day: int = 1
) -> datetime:
    """A moment in UTC. As an end, a period is included whole. `7d` is today and six days."""
    today = now.astimezone(zone).date()
    try:
        if days_of_it := named_range(text, today, cycle_day):
            return midnight(days_of_it[end], zone)
        if (length := read_length(text)) is not None:
            in_hours = text.endswith(("h", "小时"))
            return now - length if in_hours else midnight(today - length + timedelta(1), zone)
        if re.fullmatch(r"\d{4}-\d\d", text):
            first = date.fromisoformat(f"{text}-01")
            return midnight(_month_day(first, end, 1), zone)
        if len(text) <= len("2026-01-31"):
            return midnight(date.fromisoformat(text) + timedelta(end), zone)
        return _in_utc(datetime.fromisoformat(text), zone)
    except (ValueError, OverflowError, OSError):
        message = _(
            "{text!r} is not a date. Use 2026-01-31, 2026-01, 2026-01-31T09:00, today, "
            "yesterday, week, month, cycle, last-week, last-month, last-cycle, or a length such "
            "as 7d, 2w or 12h."
        )
        raise UserError(message.format(text=text)) from None


def named_range(name: str, today: date, cycle_day: int = 1) -> tuple[date, date] | None:
    """The first day of a range such as `yesterday` or `last week`, and the day after its last."""
    name = name.strip().lower()
    name = _CHINESE.get(name, name)
    if name in ("today", "yesterday"):
        first = today - timedelta(name == "yesterday")
        return first, first + timedelta(1)
    if not (match := _NAMED.fullmatch(name)):
        return None
    if match[2] == "week":
        first = today - timedelta(today.weekday() + 7 * (match[1] == "last"))
        return first, first + timedelta(7)
    starts_on = cycle_day if match[2] == "cycle" else 1
    this = cycle_around(today, starts_on)
    return cycle_around(this[0] - timedelta(1), starts_on) if match[1] == "last" else this


def bounds_of(whole: str) -> tuple[str, str | None]:
    """The `since` and `until` that select all of one period. A length runs up to now."""
    return whole, None if _RELATIVE.fullmatch(whole) else whole


def cycle_around(day: date, cycle_day: int) -> tuple[date, date]:
    """The first day of the billing cycle that holds `day`, and of the next."""
    back = day < _month_day(day, 0, cycle_day)
    return _month_day(day, -back, cycle_day), _month_day(day, 1 - back, cycle_day)


def _month_day(day: date, months_later: int, wanted: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months_later, 12)
    return date(year, month + 1, min(wanted, calendar.monthrange(year, month + 1)[1]))


def local_time_sql(zone: tzinfo | None, since: datetime | None, until: datetime | None) -> str:
    """`started_at` on the user's clock.

    A list of offsets is many times faster than DuckDB's own conversion, and also works for the
    system's zone on Windows, which has no name that DuckDB knows.
    """
    first = max(int(since.timestamp()) if since else 0, EARLIEST_MS // 1000)
    horizon = datetime(datetime.now(UTC).year + 3, 1, 1, tzinfo=UTC)
    last = int(min(until or horizon, horizon).timestamp())
    (_start, earliest), *changes = _offsets(zone, first, last)
    cases = "".join(
        f"WHEN started_at >= epoch_ms({at * 1000}) THEN INTERVAL '{offset} seconds' "
        for at, offset in reversed(changes)
    )
    base = f"INTERVAL '{earliest} seconds'"
    return f"(started_at + CASE {cases}ELSE {base} END)" if cases else f"(started_at + {base})"


@lru_cache(maxsize=32)
def _offsets(zone: tzinfo | None, first: int, last: int) -> list[tuple[int, int]]:
    def offset(at: int) -> int:
        local = datetime.fromtimestamp(at, UTC).astimezone(zone)
        return int((local.utcoffset() or timedelta()).total_seconds())

    found = [(first, offset(first))]
    for low in range(first, last, _PROBE_SECONDS):
        high = low + _PROBE_SECONDS
        if offset(high) != found[-1][1]:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == found[-1][1] else (low, middle)
            found.append((high, offset(high)))
    return found
