"""A window's length, and other spans of time, in a few characters.

Keep imports few: `statusline` loads this after every message.
"""

from buddyledger.internal.i18n import _
from buddyledger.internal.text import text

_HOUR, _DAY = 60, 24 * 60
# A share is yellow from the first of these, and red from the second.
_HIGH, _NEARLY_ALL = 0.75, 0.9


def duration(minutes: float) -> str:
    """In the two largest units, such as 5h, 1h20m or 3d4h."""
    days, rest = divmod(max(int(minutes), 0), _DAY)
    hours, left = divmod(rest, _HOUR)
    parts = (
        _("{n}d").format(n=days) if days else "",
        _("{n}h").format(n=hours) if hours else "",
        _("{n}m").format(n=left) if not days and (left or not hours) else "",
    )
    return "".join(parts)


def window_name(name: str | None, minutes: int) -> str:
    """Such as 5h, or 7d opus for a limit beside the main one."""
    # Some servers state a week as 10,079 minutes.
    length = duration(round(minutes / _HOUR) * _HOUR if minutes > _HOUR else minutes)
    return f"{length} {text(name)}" if name else length


def used_share(share: float) -> str:
    """Only a limit that is reached reads 100%."""
    return f"{share if share >= 1 else min(share, 0.99):.0%}"


def colour_of(share: float) -> str:
    return "red" if share >= _NEARLY_ALL else "yellow" if share >= _HIGH else "green"
