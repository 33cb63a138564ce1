"""The monthly credit allowance: used, left, and where the cycle is heading."""

from datetime import datetime, timedelta

from buddyledger.reports import periods
from buddyledger.reports.credits import credits_within
from buddyledger.reports.selection import Preferences, Selection
from buddyledger.reports.totals import Row
from buddyledger.store.engine import Connection

# The pace is the faster of these. Three days see a rush, and seven see past a weekend.
_PACE_DAYS = (3, 7)


def allowance(db: Connection, preferences: Preferences, now: datetime) -> Row | None:
    """For the current cycle and all calls, whatever a report is filtered by.

    `used` is what was reported, and `estimated` comes on top. `left` and `projected` take both,
    and are None if there are billed calls but no figure for any of them.
    """
    granted, zone = preferences.monthly_credits, preferences.zone
    if granted is None:
        return None
    first, following = periods.cycle_around(now.astimezone(zone).date(), preferences.cycle_day)
    start, end = periods.midnight(first, zone), periods.midnight(following, zone)
    starts = [start, *(now - timedelta(days) for days in _PACE_DAYS)]
    cycle, *recent = credits_within(
        db,
        Selection(preferences, min(starts), end),
        [Selection(preferences, since).where() for since in starts],
    )
    pace = max(_both(found) / days for found, days in zip(recent, _PACE_DAYS, strict=True))
    used = cycle["reported"] if cycle["unreported_calls"] else cycle["reported"] or 0.0
    is_known = used is not None or cycle["estimated"] is not None
    left = granted - _both(cycle)
    to_come = pace * ((end - now) / timedelta(1))
    runs_out = now + timedelta(left / pace) if is_known and to_come > left > 0 else None
    return {
        "first_day": str(first),
        "last_day": str(following - timedelta(days=1)),
        "credits": granted,
        "used": used,
        "estimated": cycle["estimated"],
        "left": round(left, 6) if is_known else None,
        "credits_per_day": round(pace, 2) if is_known else None,
        "projected": round(_both(cycle) + to_come, 2) if is_known else None,
        "runs_out_on": runs_out and str(runs_out.astimezone(zone).date()),
        "calls_without_credits": cycle["unreported_calls"],
        "unestimated_calls": cycle["unestimated_calls"],
    }


def _both(credits: Row) -> float:
    return float((credits["reported"] or 0) + (credits["estimated"] or 0))
