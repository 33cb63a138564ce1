"""OTLP/protobuf, parsed one span or log record at a time.

Two bytes on the wire can become a message of a hundred in memory, so the outer levels are split
here without parsing, and a large item has its fields counted first.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from buddyledger.model.errors import InvalidRecord
from buddyledger.model.signals import Attributes, Event, LogRecord, Signal, Span
from buddyledger.receiver.limits import (
    MAX_ATTRIBUTES,
    MAX_ITEMS,
    too_many_attributes,
    too_many_items,
)

M = TypeVar("M", bound=Message)
T = TypeVar("T")
_SCALARS = ("string_value", "int_value", "double_value", "bool_value")
_SMALL_MESSAGE_BYTES = 2**18
_SMALL_FIELD_BYTES = 256
_MAX_DEPTH = 32
# Tags that only one signal's items have, as a field's number and wire type.
_MARKS: dict[tuple[int, int], Signal] = {
    (7, 1): "traces",  # The start and the end.
    (8, 1): "traces",
    (1, 1): "logs",  # The time, the observed time and the attributes.
    (11, 1): "logs",
    (6, 2): "logs",
    (7, 2): "metrics",  # A sum.
}


class Splitter:
    """Splits messages into their length-delimited fields, up to a number of fields in all."""

    def __init__(self, budget: int, refusal: InvalidRecord) -> None:
        self._budget, self._refusal = budget, refusal

    def fields(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        return ((number, value) for number, kind, value in self.all_fields(data) if kind == 2)

    def all_fields(self, data: memoryview) -> Iterator[tuple[int, int, memoryview]]:
        """Each field's number, wire type and bytes."""
        position = 0
        while position < len(data):
            self.spend(1)
            tag, position = _varint(data, position)
            start = position
            if tag & 7 == 0:
                _, position = _varint(data, position)
            elif tag & 7 == 2:
                length, start = _varint(data, position)
                position = start + length
            elif tag & 7 in (1, 5):
                position += 8 if tag & 7 == 1 else 4
            else:
                raise _malformed()
            if position > len(data) or tag < 8:
                raise _malformed()
            yield tag >> 3, tag & 7, data[start:position]

    def under(self, data: memoryview, number: int) -> Iterator[memoryview]:
        return (value for field, value in self.fields(data) if field == number)

    def spend(self, fields: int) -> None:
        self._budget -= fields
        if self._budget < 0:
            raise self._refusal


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise _malformed()


def _malformed() -> InvalidRecord:
    return InvalidRecord("bad_protobuf", "not a valid OTLP protobuf message")


def decode_spans(body: bytes) -> Iterator[Span | InvalidRecord]:
    return _items(body, trace_pb2.Span, _span)


def decode_logs(body: bytes) -> Iterator[LogRecord | InvalidRecord]:
    return _items(body, logs_pb2.LogRecord, _log_record)


def signal_of(body: bytes) -> Signal:
    """A saved message does not name its signal, and the three differ only in their items."""
    splitter = Splitter(MAX_ITEMS + 1000, too_many_items())
    signal: Signal = "traces"
    for group in splitter.under(memoryview(body), 1):
        for scope in splitter.under(group, 2):
            for item in splitter.under(scope, 2):
                lengths = {}
                for number, kind, value in splitter.all_fields(item):
                    if (number, kind) in _MARKS:
                        return _MARKS[number, kind]
                    lengths[number, kind] = len(value)
                # A span begins with its two ids, and a metric with its name.
                if (lengths.get((1, 2)), lengths.get((2, 2))) != (16, 8):
                    signal = "metrics" if (1, 2) in lengths else "logs"
    return signal


def _items(
    body: bytes, kind: type[M], read: Callable[[M, Attributes, str], T]
) -> Iterator[T | InvalidRecord]:
    """Yields an error in place of each bad item, and raises one if the whole export is bad."""
    splitter = Splitter(MAX_ITEMS + 1000, too_many_items())
    found = []
    for group in splitter.under(memoryview(body), 1):
        parts = list(splitter.fields(group))
        resources = [data for number, data in parts if number == 1]
        resource = _attributes(_parse(Resource, resources[-1]).attributes) if resources else {}
        for scope in (data for number, data in parts if number == 2):
            members = list(splitter.fields(scope))
            named = [data for number, data in members if number == 1]
            name = _parse(InstrumentationScope, named[-1]).name if named else ""
            found += [(resource, name, data) for number, data in members if number == 2]
    for resource, name, data in found:
        try:
            yield read(_parse(kind, data), resource, name)
        except InvalidRecord as error:
            yield error


def _parse(kind: type[M], data: memoryview) -> M:
    if len(data) > _SMALL_MESSAGE_BYTES:
        _count_fields(Splitter(MAX_ATTRIBUTES, too_many_attributes()), data, kind.DESCRIPTOR, 0)
    try:
        return kind.FromString(bytes(data))
    except DecodeError:
        raise _malformed() from None


def _count_fields(splitter: Splitter, data: memoryview, kind: object, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise InvalidRecord("too_large", "nested too deeply")
    fields = kind.fields_by_number  # type: ignore[attr-defined]
    for number, value in splitter.fields(data):
        inner: Descriptor | None = fields[number].message_type if number in fields else None
        if inner and len(value) > _SMALL_FIELD_BYTES:
            _count_fields(splitter, value, inner, depth + 1)


def _span(span: trace_pb2.Span, resource: Attributes, scope: str) -> Span:
    if len(span.attributes) + len(span.events) > MAX_ATTRIBUTES:
        raise too_many_attributes()
    return Span(
        resource,
        scope,
        span.trace_id.hex(),
        span.span_id.hex(),
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        _attributes(span.attributes),
        [Event(e.name, e.time_unix_nano, _attributes(e.attributes)) for e in span.events],
        span.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
    )


def _log_record(record: logs_pb2.LogRecord, resource: Attributes, scope: str) -> LogRecord:
    if len(record.attributes) > MAX_ATTRIBUTES:
        raise too_many_attributes()
    return LogRecord(
        resource,
        scope,
        record.time_unix_nano,
        record.observed_time_unix_nano,
        record.event_name,
        _scalar(record.body),
        _attributes(record.attributes),
        record.trace_id.hex(),
        record.span_id.hex(),
    )


def _attributes(attributes: Iterable[KeyValue]) -> Attributes:
    return {attribute.key: _scalar(attribute.value) for attribute in attributes}


def _scalar(value: AnyValue) -> object:
    kind = value.WhichOneof("value")
    return getattr(value, kind) if kind in _SCALARS else None
