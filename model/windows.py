"""A subscription's windows: the stretches of hours or days for which its plan limits the use."""

import msgspec

from buddyledger.model.errors import InvalidRecord
from buddyledger.model.fields import read_label, read_time

_MOST_MINUTES = 400 * 24 * 60
_MOST_PERCENT = 10_000  # A vendor may let a last turn finish beyond the limit.


class WindowReading(msgspec.Struct, gc=False):
    """What a client was told of one window at one moment. It never leaves the machine."""

    name: str | None  # Of a limit beside the plan's main one, such as a single model's.
    minutes: int  # The window's length.
    used_percent: float
    resets_ms: int
    read_ms: int
    product: str = ""
    subscription: str = ""  # The client's folder, since each has a login of its own.


def read_window(
    name: object, minutes: object, used_percent: object, resets_at: object, read_ms: int
) -> WindowReading:
    """`resets_at` is in epoch seconds. Raises InvalidRecord for values that no window has."""
    if type(minutes) is not int or not 0 < minutes <= _MOST_MINUTES:
        raise InvalidRecord("bad_shape", "a window's length is not a number of minutes")
    used = _number(used_percent)
    if not 0 <= used <= _MOST_PERCENT:
        raise InvalidRecord("bad_shape", "a window's use is not a percentage")
    resets_ms = read_time(_number(resets_at) * 1000, "a window's reset")
    return WindowReading(read_label(name), minutes, float(used), resets_ms, read_ms)


def _number(value: object) -> float:
    return value if type(value) is int or type(value) is float else -1
