"""Subscriptions' windows: how much of each is used, and whether the recent pace reaches its limit.

The shares are the vendors' own, as the clients were last told them. No call is counted here.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby, pairwise
from typing import Literal

import msgspec

from buddyledger.model.fields import DAY_MS
from buddyledger.model.windows import WindowReading
from buddyledger.reports.query.rows import fetch
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.query.snapshot import is_lake
from buddyledger.store.engine import Connection
from buddyledger.store.tables.windows import TABLE

_MINUTE_MS, _HOUR_MS = 60_000, 3_600_000
# The pace is that of the last fifth of a window's length, or of a whole day with its night.
_PACE_PARTS = 5
# A window that has only just begun counts as this share of that time, or one call would be a rush.
_LEAST_PACE_SHARE = 0.25
# A vendor states the time that is left, so the readings of one window differ a little in its end.
_SAME_END_MS = 10 * _MINUTE_MS

# In order of urgency: the limit is reached; the pace reaches it before the reset, or does not; the
# reading is too old for a pace; the window has ended since, and its successor's use is unknown.
State = Literal["reached", "runs_out", "lasts", "idle", "reset"]


class Window(msgspec.Struct):
    """Times are in UTC. Shares are of the limit, so 1 is all of it."""

    product: str
    subscription: str  # The client's folder. Show it only where a product has several.
    name: str | None  # Of a limit beside the plan's main one, such as a single model's.
    minutes: int
    state: State
    share: float | None  # None once it has reset.
    resets_at: datetime
    read_at: datetime
    share_per_hour: float | None
    projected_share: float | None  # At the reset.
    runs_out_at: datetime | None


def subscription_windows(db: Connection, preferences: Preferences, now: datetime) -> list[Window]:
    """Each window by its latest reading, a subscription's shortest first. A lake has none."""
    if is_lake(db):
        return []
    now_ms = round(now.timestamp() * 1000)
    order = "product, subscription, name NULLS FIRST, minutes, read_ms"
    readings = fetch(db, f"FROM {TABLE} ORDER BY {order}", WindowReading)
    found = []
    for (product, _), group in groupby(readings, lambda r: (r.product, r.subscription)):
        if product not in preferences.product_titles:
            continue
        own = list(group)
        last_read_ms = max(reading.read_ms for reading in own)
        for _, of_window in groupby(own, lambda r: (r.name, r.minutes)):
            history = list(of_window)
            latest = history[-1]
            is_latest = latest.read_ms > last_read_ms - _MINUTE_MS
            # One that has ended and was not stated again with the others is no part of the plan.
            if latest.resets_ms > min(last_read_ms, now_ms) or is_latest:
                found.append(_window(history, now_ms))
    return found


def _window(history: Sequence[WindowReading], now_ms: int) -> Window:
    latest = history[-1]
    share, hours_left = latest.used_percent / 100, (latest.resets_ms - now_ms) / _HOUR_MS
    pace = _share_per_hour(history, now_ms) if hours_left > 0 and share < 1 else None
    projected = runs_out_at = None
    state: State = "reset" if hours_left <= 0 else "reached" if share >= 1 else "idle"
    if pace is not None:
        state, projected = "lasts", round(share + pace * hours_left, 4)
        if projected > 1:
            state, runs_out_at = "runs_out", _time(now_ms + (1 - share) / pace * _HOUR_MS)
    return Window(
        latest.product,
        latest.subscription,
        latest.name,
        latest.minutes,
        state,
        None if state == "reset" else round(share, 6),
        _time(latest.resets_ms),
        _time(latest.read_ms),
        None if pace is None else round(pace, 6),
        projected,
        runs_out_at,
    )


def _share_per_hour(history: Sequence[WindowReading], now_ms: int) -> float | None:
    """The use is taken to grow evenly between readings, and from nothing at the window's start."""
    latest = history[-1]
    length_ms = latest.minutes * _MINUTE_MS
    recent_ms = min(length_ms / _PACE_PARTS, DAY_MS)
    start_ms = latest.resets_ms - length_ms
    since_ms = max(now_ms - recent_ms, start_ms)
    if latest.read_ms <= now_ms - recent_ms:
        return None
    points = [(start_ms, 0.0)] + [
        (reading.read_ms, reading.used_percent)
        for reading in history
        if abs(reading.resets_ms - latest.resets_ms) <= _SAME_END_MS
    ]
    used_before = 0.0
    for (first_ms, first), (second_ms, second) in pairwise(points):
        if first_ms <= since_ms < second_ms:
            used_before = first + (second - first) * (since_ms - first_ms) / (second_ms - first_ms)
    hours = max(now_ms - since_ms, recent_ms * _LEAST_PACE_SHARE) / _HOUR_MS
    return max(latest.used_percent - used_before, 0) / 100 / hours


def _time(epoch_ms: float) -> datetime:
    return datetime.fromtimestamp(epoch_ms // 1000, UTC).replace(tzinfo=None)
