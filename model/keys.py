"""Keys: the hashes by which records of one call, or of one turn, find each other."""

import re
from functools import lru_cache
from hashlib import blake2b

# A shorter id may be a counter, so it identifies a call only within its session.
GLOBAL_ID_LENGTH = 16
# In the place of a sender's number, for records that may be any user's.
UNOWNED = -1


def digest(data: bytes) -> str:
    return blake2b(data).hexdigest()[:24]


def key_of(*parts: object) -> str:
    """A key made of parts. Stored keys and call ids depend on this never changing."""
    return digest("\0".join(map(str, parts)).encode(errors="replace"))


def is_key(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{24}", text) is not None


def request_key(request_id: str, scope: str) -> str:
    """Rule 2: a long id is the same call everywhere, and a short one within its scope."""
    if len(request_id) >= GLOBAL_ID_LENGTH:
        return digest(request_id.encode())
    return key_of("scoped", scope, request_id)


def span_ids(key: str) -> str:
    """The trace id and span id under which a record is forwarded. They begin with its key."""
    return key + key_of("span", key)


@lru_cache(maxsize=1024)
def turn_key(turn_id: str) -> str:
    """Rule 6: the IDE writes a turn's id with dashes, and the client without."""
    return key_of("turn", turn_id.replace("-", "").lower())


def lookup_of(key: str) -> int:
    """A key's first 60 bits, by which the store searches for it."""
    return int(key[:15], 16)


@lru_cache(maxsize=4096)
def number_of(text: str | None) -> int | None:
    """A name's hash, for where names are only compared: in pairing, and in tombstones."""
    return None if text is None else lookup_of(key_of(text))


def sender_number(sender: str | None) -> int:
    """0 for a record that no token delivered."""
    return number_of(sender) or 0


def one_owner(a: int, b: int) -> bool:
    """Whether the records of two senders' numbers may be one user's."""
    return a == b or UNOWNED in (a, b)


@lru_cache(maxsize=1024)
def turn_lookup_of(turn_id: str | None) -> int | None:
    return lookup_of(turn_key(turn_id)) if turn_id else None
