"""Log records: the chats' events again, and the side queries that no file has."""

from collections.abc import Iterator

from buddyledger.clients.qwen_code import events
from buddyledger.receiver.log_records import read_event_time
from buddyledger.receiver.reading import first_label
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import key_of
from buddyledger.usage.records import Observation
from buddyledger.usage.signals import LogRecord

# With the time, these tell apart two calls that have no response id.
_DISTINCTIVE = ("event.name", "session.id", "prompt_id", "duration_ms", "input_token_count")


def owns(record: LogRecord) -> bool:
    return record.attributes.get("event.name") in (events.RESPONSE, events.ERROR)


def read(record: LogRecord) -> Iterator[Observation | InvalidRecord]:
    event = record.attributes
    at, session = read_event_time(record), first_label(event, "session.id")
    own_key = key_of(at, *map(event.get, _DISTINCTIVE))
    yield from filter(None, events.read_event("log", event, session, at, own_key))
