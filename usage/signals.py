"""What an OTLP export holds, in the same form for both encodings."""

from collections.abc import Mapping

import msgspec

# A value that is not a scalar is None.
Attributes = Mapping[str, object]


class Event(msgspec.Struct, gc=False):
    name: str
    time_ns: object
    attributes: Attributes


class Span(msgspec.Struct, gc=False):
    resource: Attributes
    scope: str  # The name of the instrumentation.
    trace_id: str
    span_id: str
    name: str
    start_ns: object
    end_ns: object
    attributes: Attributes
    events: list[Event]
    failed: bool
