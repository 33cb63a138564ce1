"""Reading the fields that every source has: labels, times and identities."""

from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b

from buddyledger.usage.errors import InvalidRecord

MAX_LABEL = 256
# A shorter id may be a counter, so it identifies a call only within its session.
GLOBAL_ID_LENGTH = 16
# 2000 to 2100. Seconds or microseconds mistaken for milliseconds fall outside.
EARLIEST_MS, LATEST_MS = 946_684_800_000, 4_102_444_800_000
DAY_MS = 86_400_000


def read_label(value: object) -> str | None:
    return value[:MAX_LABEL] or None if type(value) is str else None


def read_project(folder: object) -> str | None:
    """The last name of a working folder, which may come from another operating system."""
    if type(folder) is not str:
        return None
    return folder.replace("\\", "/").rstrip("/").rpartition("/")[2][:MAX_LABEL] or None


def read_time(value: object, name: str) -> int:
    """Epoch milliseconds."""
    if (type(value) is int or type(value) is float) and EARLIEST_MS <= value < LATEST_MS:
        return int(value)
    raise InvalidRecord("bad_time", f"{name} is not a time between the years 2000 and 2100")


def read_iso_time(value: object, name: str) -> int:
    try:
        moment = datetime.fromisoformat(str(value))
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        seconds = 0
    return read_time(round(seconds * 1000), name)


def digest(data: bytes) -> str:
    return blake2b(data).hexdigest()[:24]


def key_of(*parts: object) -> str:
    """A key made of parts. Stored keys and call ids depend on this never changing."""
    return digest("\0".join(map(str, parts)).encode(errors="replace"))


def request_key(request_id: str, scope: str) -> str:
    """Rule 2: a long id is the same call everywhere, and a short one within its scope."""
    if len(request_id) >= GLOBAL_ID_LENGTH:
        return digest(request_id.encode())
    return key_of("scoped", scope, request_id)


@lru_cache(maxsize=1024)
def turn_key(turn_id: str) -> str:
    """Rule 6: the IDE writes a turn's id with dashes, and the client without."""
    return key_of("turn", turn_id.replace("-", "").lower())
