"""What the clients' readers of spans and log records share."""

import re

from buddyledger.model.counts import UNKNOWN, Counts, unknown_if_zero
from buddyledger.model.errors import InvalidRecord
from buddyledger.model.fields import DAY_MS, read_iso_time, read_label, read_time
from buddyledger.model.signals import Attributes, LogRecord, Span
from buddyledger.usage.dialect import Dialect, Usage, from_digits
from buddyledger.usage.providers.spans import SPAN

_IDS = re.compile("(?!0{32})[0-9a-f]{32}/(?!0{16})[0-9a-f]{16}")


def first_label(attributes: Attributes, *names: str) -> str | None:
    for name in names:
        if label := read_label(attributes.get(name)):
            return label
    return None


def place_of(span: Span) -> str | None:
    """The trace and span ids, if they are well formed."""
    place = f"{span.trace_id}/{span.span_id}"
    return place if _IDS.fullmatch(place) else None


def required_place(span: Span) -> str:
    place = place_of(span)
    if place is None:
        raise InvalidRecord("bad_id", "the trace id or span id is neither hexadecimal nor base64")
    return place


def read_nanos(value: object, name: str) -> int:
    return read_time(value // 1_000_000 if isinstance(value, int | float) else None, name)


def read_interval(span: Span) -> tuple[int, int]:
    if not span.end_ns:
        raise InvalidRecord("unfinished", "the span has not ended")
    start, end = read_nanos(span.start_ns, "the start"), read_nanos(span.end_ns, "the end")
    if end < start:
        raise InvalidRecord("bad_time", "the span ends before it starts")
    return start, end


def read_duration(value: object, milliseconds_each: int = 1) -> int | None:
    """A duration in milliseconds, or None for a bad one: the call's counts are still good."""
    value = from_digits(value)
    if isinstance(value, int | float) and 0 <= value * milliseconds_each < DAY_MS:
        return round(value * milliseconds_each)
    return None


def read_counts(attributes: Attributes, dialect: Dialect = SPAN) -> tuple[Counts, int | None]:
    """The counts among a span's attributes. A bad number or a contradiction raises."""
    if not (stated := dialect.only_usage(attributes)):
        return UNKNOWN, None
    counts, total = dialect.read({name: from_digits(value) for name, value in stated.items()})
    return unknown_if_zero(counts), total


def read_usage(attributes: Attributes, dialect: Dialect = SPAN) -> Usage:
    """The counts among a span's attributes. A bad detail is left unknown, and noted."""
    counts, total, bad_detail = dialect.read_leniently(dialect.only_usage(attributes))
    return Usage(unknown_if_zero(counts), total, bad_detail)


def read_event_time(record: LogRecord) -> int:
    """When the event happened. The record's own times are of when it was emitted."""
    try:
        return read_iso_time(record.attributes.get("event.timestamp"), "event.timestamp")
    except InvalidRecord:
        return read_nanos(record.time_ns or record.observed_ns, "the record's time")
