"""What an OTLP export holds, in the same form for both encodings."""

from collections.abc import Mapping
from typing import Literal

import msgspec

Signal = Literal["traces", "metrics", "logs"]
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


class LogRecord(msgspec.Struct, gc=False):
    """Clients put an event's name in `event.name`, in `event_name` or in the body."""

    resource: Attributes
    scope: str
    time_ns: object  # 0 or None if the client gave none.
    observed_ns: object
    event_name: str
    body: object  # It may be content. None unless it is a scalar.
    attributes: Attributes
    trace_id: str = ""
    span_id: str = ""
