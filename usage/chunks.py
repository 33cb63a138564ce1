"""Each provider's responses and stream events, in terms common to all of them."""

from typing import Any

import msgspec

from buddyledger.model.records import Status
from buddyledger.usage.dialect import Dialect
from buddyledger.usage.terms import NO_TERMS, Terms

Json = dict[str, Any]
_STATUS: dict[str, Status | None] = {
    "queued": None,
    "in_progress": None,
    "cancelling": None,
    "failed": "error",
    "expired": "error",
    "cancelled": "cancelled",
}


class Chunk(msgspec.Struct):
    """A response or a piece of one."""

    dialect: Dialect
    id: object = None
    model: object = None
    created: object = None
    usage: object = None
    opens: bool = False  # It is the first chunk of a response, or the whole of one.
    status: Status | None = None  # Set when nothing but usage can follow.
    may_go_on: bool = False  # The status is only presumed: its usage may be a running count.
    trails: bool = False  # It can only belong to a response that has begun.
    ends_key: bool = False  # What follows it is no part of the content that stored keys hash.
    closes: bool = False  # A stream has one such chunk, which does not name its response.
    provider: str | None = None  # Set if the format has only one.
    terms: Terms = NO_TERMS  # As stated outside the usage, or in it under names of its own.


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def by_label(parts: list[Json], label: str, count: str) -> Json:
    return {str(part.get(label)): part.get(count) for part in parts}


def read_status(data: Json) -> Status | None:
    return _STATUS.get(str(data.get("status")), "ok")
