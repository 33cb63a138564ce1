"""OTLP/protobuf, parsed one span at a time.

Two bytes on the wire can become a message of a hundred in memory, so the outer levels are split
here without parsing, and a large span has its fields counted first.
"""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from buddyledger.receiver.limits import (
    MAX_ATTRIBUTES,
    MAX_SPANS,
    too_many_attributes,
    too_many_spans,
)
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.signals import Attributes, Event, Span

M = TypeVar("M", bound=Message)
_SCALARS = ("string_value", "int_value", "double_value", "bool_value")
_SMALL_MESSAGE_BYTES = 2**18
_SMALL_FIELD_BYTES = 256
_MAX_DEPTH = 32


class Splitter:
    """Splits messages into their length-delimited fields, up to a number of fields in all."""

    def __init__(self, budget: int, refusal: InvalidRecord) -> None:
        self._budget, self._refusal = budget, refusal

    def fields(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        position = 0
        while position < len(data):
            self.spend(1)
            tag, position = _varint(data, position)
            if tag & 7 == 0:
                _, position = _varint(data, position)
            elif tag & 7 == 2:
                length, start = _varint(data, position)
                position = start + length
                if position <= len(data):
                    yield tag >> 3, data[start:position]
            elif tag & 7 in (1, 5):
                position += 8 if tag & 7 == 1 else 4
            else:
                raise _malformed()
            if position > len(data) or tag < 8:
                raise _malformed()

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
    """Yields an error in place of each bad span, and raises one if the whole export is bad."""
    splitter = Splitter(MAX_SPANS + 1000, too_many_spans())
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
            yield _span(_parse(trace_pb2.Span, data), resource, name)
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


def _attributes(attributes: Iterable[KeyValue]) -> Attributes:
    values = {}
    for attribute in attributes:
        kind = attribute.value.WhichOneof("value")
        values[attribute.key] = getattr(attribute.value, kind) if kind in _SCALARS else None
    return values
