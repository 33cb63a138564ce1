"""A span as both encodings yield it."""

from collections.abc import Mapping

import msgspec

from buddyledger.usage.errors import InvalidRecord

MAX_SPANS = 200_000
MAX_ATTRIBUTES = 50_000  # In one span, with those of its events.
Attributes = Mapping[str, object]


class Event(msgspec.Struct, gc=False):
    name: str
    time_ns: object
    attributes: Attributes


class Span(msgspec.Struct, gc=False):
    """Attributes that are not scalars are None."""

    resource: Attributes
    trace_id: str
    span_id: str
    name: str
    start_ns: object
    end_ns: object
    attributes: Attributes
    events: list[Event]
    failed: bool


def too_many_spans() -> InvalidRecord:
    return InvalidRecord("too_large", f"more than {MAX_SPANS:,} spans")


def too_many_attributes() -> InvalidRecord:
    return InvalidRecord("too_large", f"more than {MAX_ATTRIBUTES:,} attributes")
