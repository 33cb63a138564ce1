"""Log records: the chats' events again, and the side queries that no file has."""

from collections.abc import Iterator

from buddyledger.clients.qwen_code import events
from buddyledger.sdk import (
    InvalidRecord,
    LogRecord,
    Observation,
    first_label,
    key_of,
    read_event_time,
)

# With the time, these tell apart two calls that have no response id.
_DISTINCTIVE = ("event.name", "session.id", "prompt_id", "duration_ms", "input_token_count")


def owns(record: LogRecord) -> bool:
    return record.attributes.get("event.name") in (events.RESPONSE, events.ERROR)


def read(record: LogRecord) -> Iterator[Observation | InvalidRecord]:
    event = record.attributes
    at, session = read_event_time(record), first_label(event, "session.id")
    own_key = key_of(at, *map(event.get, _DISTINCTIVE))
    yield from filter(None, events.read_event("log", event, session, at, own_key))
