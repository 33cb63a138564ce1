"""OTLP/JSON. Protobuf's own JSON parser would misread the hex ids as base64."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from buddyledger.receiver.limits import (
    MAX_ATTRIBUTES,
    MAX_SPANS,
    too_many_attributes,
    too_many_spans,
)
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.jsontext import decode
from buddyledger.usage.signals import Attributes, Event, Span

# Each element of a list takes a comma, so this bounds what decoding can allocate.
MAX_COMMAS = 3_000_000
_Number = int | float | str | None


# Like the Collector, these take each key in camel case and in snake case.
class _Value(msgspec.Struct, gc=False):
    stringValue: str | None = None
    string_value: str | None = None
    intValue: _Number = None
    int_value: _Number = None
    doubleValue: _Number = None
    double_value: _Number = None
    boolValue: bool | None = None
    bool_value: bool | None = None


class _Attribute(msgspec.Struct, gc=False):
    key: str | None = None
    value: _Value | None = None


class _Event(msgspec.Struct, gc=False):
    name: str | None = None
    timeUnixNano: _Number = None
    time_unix_nano: _Number = None
    attributes: list[_Attribute] | None = None


class _Status(msgspec.Struct, gc=False):
    code: int | str | None = None


class _Span(msgspec.Struct, gc=False):
    traceId: str | None = None
    trace_id: str | None = None
    spanId: str | None = None
    span_id: str | None = None
    name: str | None = None
    startTimeUnixNano: _Number = None
    start_time_unix_nano: _Number = None
    endTimeUnixNano: _Number = None
    end_time_unix_nano: _Number = None
    attributes: list[_Attribute] | None = None
    events: list[_Event] | None = None
    status: _Status | None = None


class _Resource(msgspec.Struct, gc=False):
    attributes: list[_Attribute] | None = None


class _Scope(msgspec.Struct, gc=False):
    name: str | None = None


class _ScopeSpans(msgspec.Struct, gc=False):
    scope: _Scope | None = None
    spans: list[msgspec.Raw] | None = None


class _ResourceSpans(msgspec.Struct, gc=False):
    resource: _Resource | None = None
    scopeSpans: list[_ScopeSpans] | None = None
    scope_spans: list[_ScopeSpans] | None = None


class _Export(msgspec.Struct):
    resourceSpans: list[_ResourceSpans] | None = None
    resource_spans: list[_ResourceSpans] | None = None


_EXPORT = msgspec.json.Decoder(_Export)
_SPAN = msgspec.json.Decoder(_Span)
ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()


def check_size(body: bytes) -> None:
    if len(body) > MAX_COMMAS and body.count(b",") > MAX_COMMAS:
        raise InvalidRecord("too_large", f"more than {MAX_COMMAS:,} values")


def decode_spans(body: bytes) -> Iterator[Span | InvalidRecord]:
    """Yields an error in place of each bad span, and raises one if the whole export is bad."""
    check_size(body)
    export, count = decode(_EXPORT, body or b"{}"), 0
    for group in export.resourceSpans or export.resource_spans or ():
        resource = _attributes(group.resource.attributes if group.resource else None)
        for scope in group.scopeSpans or group.scope_spans or ():
            count += len(scope.spans or ())
            if count > MAX_SPANS:
                raise too_many_spans()
            for raw in scope.spans or ():
                try:
                    yield _span(raw, resource, (scope.scope and scope.scope.name) or "")
                except InvalidRecord as error:
                    yield error


def _span(raw: msgspec.Raw, resource: Attributes, scope: str) -> Span:
    if len(raw) > MAX_ATTRIBUTES and bytes(raw).count(b'"key"') > MAX_ATTRIBUTES:
        raise too_many_attributes()
    span = decode(_SPAN, raw)
    return Span(
        resource,
        scope,
        _hex_id(span.traceId or span.trace_id or ""),
        _hex_id(span.spanId or span.span_id or ""),
        span.name or "",
        _integer(span.startTimeUnixNano or span.start_time_unix_nano),
        _integer(span.endTimeUnixNano or span.end_time_unix_nano),
        _attributes(span.attributes),
        [
            Event(
                e.name or "",
                _integer(e.timeUnixNano or e.time_unix_nano),
                _attributes(e.attributes),
            )
            for e in span.events or ()
        ],
        span.status is not None and span.status.code in (2, "2", "STATUS_CODE_ERROR"),
    )


def _hex_id(text: str) -> str:
    """Protobuf's own JSON printer writes ids in base64, which for 8 or 16 bytes ends in padding."""
    if text.endswith("="):
        with suppress(ValueError):
            return base64.urlsafe_b64decode(text).hex()
    return text.lower()


def _attributes(attributes: list[_Attribute] | None) -> Attributes:
    if not attributes:
        return {}
    return {
        a.key: v.stringValue or (v.intValue if type(v.intValue) is int else _other_value(v))
        for a in attributes
        if a.key and (v := a.value) is not None
    }


def _other_value(value: _Value) -> object:
    if value.intValue is not None or value.int_value is not None:
        return _integer(value.int_value if value.intValue is None else value.intValue)
    for other in (
        value.stringValue,
        value.string_value,
        value.doubleValue,
        value.double_value,
        value.boolValue,
    ):
        if other is not None:
            return other
    return value.bool_value


def _integer(value: _Number) -> _Number:
    """An int64 comes as a number or as digits. Anything else is left for validation to refuse."""
    if type(value) is str and len(value) <= 20 and value.isascii() and value.isdigit():
        return int(value)
    return value
