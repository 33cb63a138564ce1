"""Reading the fields that every source has: labels, tools and times."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache

import msgspec

from buddyledger.model.errors import InvalidRecord

MAX_LABEL = 256
MAX_TOOLS = 256
# 2000 to 2100. Seconds or microseconds mistaken for milliseconds fall outside.
EARLIEST_MS, LATEST_MS = 946_684_800_000, 4_102_444_800_000
DAY_MS = 86_400_000


def read_label(value: object) -> str | None:
    return value[:MAX_LABEL] or None if type(value) is str else None


def read_branch(value: object) -> str | None:
    """A git branch. Clients write `HEAD` where there is none."""
    return None if value == "HEAD" else read_label(value)


def read_tools(names: Iterable[object]) -> str | None:
    """The names of the tools that a call invoked, as `Observation.tools` holds them."""
    return _encode_tools(tuple(filter(None, map(read_label, names))))


@lru_cache(maxsize=256)
def _encode_tools(names: tuple[str, ...]) -> str | None:
    return msgspec.json.encode(names[:MAX_TOOLS]).decode() if names else None


def read_time(value: object, name: str) -> int:
    """A time that is given in epoch milliseconds. `name` is for the error."""
    if (type(value) is int or type(value) is float) and EARLIEST_MS <= value < LATEST_MS:
        return int(value)
    raise InvalidRecord("bad_time", f"{name} is not a time between the years 2000 and 2100")


def read_iso_time(value: object, name: str) -> int:
    try:
        moment = datetime.fromisoformat(str(value))
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        seconds = 0
    return read_time(round(seconds * 1000), name)
