"""What the clients' readers of log records share."""

from buddyledger.receiver.reading import read_nanos
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import read_iso_time
from buddyledger.usage.signals import LogRecord


def read_event_time(record: LogRecord) -> int:
    """When the event happened. The record's own times are of when it was emitted."""
    try:
        return read_iso_time(record.attributes.get("event.timestamp"), "event.timestamp")
    except InvalidRecord:
        return read_nanos(record.time_ns or record.observed_ns, "the record's time")
