"""A subscription's windows, which the server states with each response: `rate_limits`."""

from contextlib import suppress
from typing import Any

import msgspec

from buddyledger.sdk import InvalidRecord, WindowReading, decode, read_window

_MAIN_LIMIT = "codex"


class _Window(msgspec.Struct, gc=False):
    used_percent: Any = None
    window_minutes: Any = None
    resets_at: Any = None
    resets_in_seconds: Any = None  # The oldest clients write this instead of `resets_at`.


class _Limits(msgspec.Struct, gc=False):
    limit_id: Any = None
    limit_name: Any = None
    primary: _Window | None = None
    secondary: _Window | None = None


_LIMITS: msgspec.json.Decoder[_Limits | None] = msgspec.json.Decoder(_Limits | None)


def read_windows(stated: msgspec.Raw, at: int) -> list[WindowReading]:
    """The windows in `rate_limits`. A bad one leaves no diagnostic, since it loses no call."""
    try:
        limits = decode(_LIMITS, stated) or _Limits()
    except InvalidRecord:
        return []
    is_main = limits.limit_id in (None, _MAIN_LIMIT)
    name = None if is_main else limits.limit_name or limits.limit_id
    readings = []
    for window in filter(None, (limits.primary, limits.secondary)):
        resets_at = window.resets_at
        if resets_at is None and type(window.resets_in_seconds) is int:
            resets_at = at // 1000 + window.resets_in_seconds
        with suppress(InvalidRecord):
            readings += [
                read_window(name, window.window_minutes, window.used_percent, resets_at, at)
            ]
    return readings
