"""OTLP/JSON. Protobuf's own JSON parser would misread the hex ids as base64."""

import base64
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from buddyledger.model.errors import InvalidRecord
from buddyledger.model.signals import Attributes, Event, LogRecord, Span
from buddyledger.receiver.limits import (
    MAX_ATTRIBUTES,
    MAX_ITEMS,
    too_many_attributes,
    too_many_items,
)
from buddyledger.sdk.jsontext import decode
from buddyledger.usage.dialect import from_digits

# Each element of a list takes a comma, so this bounds what decoding can allocate.
MAX_COMMAS = 3_000_000
T = TypeVar("T")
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


class _LogRecord(msgspec.Struct, gc=False):
    timeUnixNano: _Number = None
    time_unix_nano: _Number = None
    observedTimeUnixNano: _Number = None
    observed_time_unix_nano: _Number = None
    eventName: str | None = None
    event_name: str | None = None
    body: _Value | None = None
    attributes: list[_Attribute] | None = None
    traceId: str | None = None
    trace_id: str | None = None
    spanId: str | None = None
    span_id: str | None = None


class _Resource(msgspec.Struct, gc=False):
    attributes: list[_Attribute] | None = None


class _Scope(msgspec.Struct, gc=False):
    name: str | None = None


class _ScopeItems(msgspec.Struct, gc=False):
    scope: _Scope | None = None
    spans: list[msgspec.Raw] | None = None
    logRecords: list[msgspec.Raw] | None = None
    log_records: list[msgspec.Raw] | None = None


class _ResourceItems(msgspec.Struct, gc=False):
    resource: _Resource | None = None
    scopeSpans: list[_ScopeItems] | None = None
    scope_spans: list[_ScopeItems] | None = None
    scopeLogs: list[_ScopeItems] | None = None
    scope_logs: list[_ScopeItems] | None = None


class _Export(msgspec.Struct):
    resourceSpans: list[_ResourceItems] | None = None
    resource_spans: list[_ResourceItems] | None = None
    resourceLogs: list[_ResourceItems] | None = None
    resource_logs: list[_ResourceItems] | None = None


_EXPORT = msgspec.json.Decoder(_Export)
_SPAN = msgspec.json.Decoder(_Span)
_LOG_RECORD = msgspec.json.Decoder(_LogRecord)
ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()


def check_size(body: bytes) -> None:
    if len(body) > MAX_COMMAS and body.count(b",") > MAX_COMMAS:
        raise InvalidRecord("too_large", f"more than {MAX_COMMAS:,} values")


def decode_spans(body: bytes) -> Iterator[Span | InvalidRecord]:
    export = _export(body)
    return _items(export.resourceSpans or export.resource_spans or [], _span)


def decode_logs(body: bytes) -> Iterator[LogRecord | InvalidRecord]:
    export = _export(body)
    return _items(export.resourceLogs or export.resource_logs or [], _log_record)


def _export(body: bytes) -> _Export:
    check_size(body)
    return decode(_EXPORT, body or b"{}")


def _items(
    groups: list[_ResourceItems], read: Callable[[msgspec.Raw, Attributes, str], T]
) -> Iterator[T | InvalidRecord]:
    """Yields an error in place of each bad item, and raises one if the whole export is bad."""
    count = 0
    for group in groups:
        resource = _attributes(group.resource.attributes if group.resource else None)
        scopes = group.scopeSpans or group.scope_spans or group.scopeLogs or group.scope_logs
        for scope in scopes or ():
            items = scope.spans or scope.logRecords or scope.log_records or ()
            count += len(items)
            if count > MAX_ITEMS:
                raise too_many_items()
            for raw in items:
                try:
                    if len(raw) > MAX_ATTRIBUTES and bytes(raw).count(b'"key"') > MAX_ATTRIBUTES:
                        raise too_many_attributes()
                    yield read(raw, resource, (scope.scope and scope.scope.name) or "")
                except InvalidRecord as error:
                    yield error


def _log_record(raw: msgspec.Raw, resource: Attributes, scope: str) -> LogRecord:
    record = decode(_LOG_RECORD, raw)
    return LogRecord(
        resource,
        scope,
        from_digits(record.timeUnixNano or record.time_unix_nano),
        from_digits(record.observedTimeUnixNano or record.observed_time_unix_nano),
        record.eventName or record.event_name or "",
        record.body and _other_value(record.body),
        _attributes(record.attributes),
        _hex_id(record.traceId or record.trace_id or ""),
        _hex_id(record.spanId or record.span_id or ""),
    )


def _span(raw: msgspec.Raw, resource: Attributes, scope: str) -> Span:
    span = decode(_SPAN, raw)
    return Span(
        resource,
        scope,
        _hex_id(span.traceId or span.trace_id or ""),
        _hex_id(span.spanId or span.span_id or ""),
        span.name or "",
        from_digits(span.startTimeUnixNano or span.start_time_unix_nano),
        from_digits(span.endTimeUnixNano or span.end_time_unix_nano),
        _attributes(span.attributes),
        [
            Event(
                e.name or "",
                from_digits(e.timeUnixNano or e.time_unix_nano),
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
        return from_digits(value.int_value if value.intValue is None else value.intValue)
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
