"""What the clients' readers of log records share."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from buddyledger.receiver.reading import read_nanos
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import read_iso_time
from buddyledger.usage.records import Observation
from buddyledger.usage.signals import LogRecord


def one_by_one(
    read: Callable[[LogRecord], Iterable[Observation | InvalidRecord]],
) -> Callable[[Sequence[LogRecord]], Iterator[Observation | InvalidRecord]]:
    """For a client whose every call is one record. An error raised for one loses no other."""

    def read_all(records: Sequence[LogRecord]) -> Iterator[Observation | InvalidRecord]:
        for record in records:
            try:
                yield from read(record)
            except InvalidRecord as error:
                yield error

    return read_all


def read_event_time(record: LogRecord) -> int:
    """When the event happened. The record's own times are of when it was emitted."""
    try:
        return read_iso_time(record.attributes.get("event.timestamp"), "event.timestamp")
    except InvalidRecord:
        return read_nanos(record.time_ns or record.observed_ns, "the record's time")
