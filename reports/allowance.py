"""The monthly credit allowance: used, left, and where the cycle is heading."""

from datetime import datetime, timedelta

from buddyledger.reports import periods, totals
from buddyledger.reports.selection import Preferences, Selection
from buddyledger.store.engine import Connection


def allowance(db: Connection, preferences: Preferences, now: datetime) -> totals.Row | None:
    """For the current cycle and all calls, whatever a report is filtered by."""
    granted, zone = preferences.monthly_credits, preferences.zone
    if granted is None:
        return None
    first, following = periods.cycle_around(now.astimezone(zone).date(), preferences.cycle_day)
    start, end = periods.midnight(first, zone), periods.midnight(following, zone)
    total = totals.usage(db, Selection(preferences, start, end), []).total
    used = total["credits"] or 0.0
    # The first hours of a cycle say little about its pace.
    elapsed = max(now - start, timedelta(days=1))
    projected = used * ((end - start) / elapsed)
    runs_out = start + elapsed * (granted / used) if projected > granted > used else None
    return {
        "first_day": str(first),
        "last_day": str(following - timedelta(days=1)),
        "credits": granted,
        "used": used,
        "left": round(granted - used, 6),
        "projected": round(projected, 2),
        "runs_out_on": runs_out and str(runs_out.astimezone(zone).date()),
        "calls_without_credits": total["calls_without_credits"],
    }
