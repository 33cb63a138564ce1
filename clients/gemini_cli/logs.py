"""Log records: one `api_response` for each call, and one `api_error` for each failed attempt.

Their GenAI partners are not read. They have too few counts, and may come in another export.
"""

from collections.abc import Iterator

from buddyledger.clients.gemini_cli.paths import NAME
from buddyledger.clients.gemini_cli.usage import EVENT, MESSAGE_IDS
from buddyledger.sdk import (
    UNKNOWN,
    InvalidRecord,
    LogRecord,
    Observation,
    Purpose,
    first_label,
    key_of,
    read_duration,
    read_event_time,
    read_usage,
)

_RESPONSE, _ERROR = "gemini_cli.api_response", "gemini_cli.api_error"
# Every other role is the client's own housekeeping.
_PURPOSES: dict[str, Purpose] = {
    "main": "main",
    "subagent": "subagent",
    "utility_compressor": "compaction",
    "utility_state_snapshot_processor": "compaction",
}


def owns(record: LogRecord) -> bool:
    return record.attributes.get("event.name") in (_RESPONSE, _ERROR)


def read(record: LogRecord) -> Iterator[Observation | InvalidRecord]:
    attributes = record.attributes
    counts, total, bad_detail = read_usage(attributes, EVENT)
    at, duration = read_event_time(record), read_duration(attributes.get("duration_ms"))
    # Never the resource's session, which differs when an editor drives the client.
    session, prompt_id = first_label(attributes, "session.id"), first_label(attributes, "prompt_id")
    model, role = first_label(attributes, "model"), first_label(attributes, "role")
    name = attributes.get("event.name")
    call = Observation(
        "log",
        key_of(name, session, prompt_id, role, model, at, duration, *counts.totals),
        at,
        counts,
        total,
        product=NAME,
        model=model,
        session_id=session,
        agent=None if role in ("main", "subagent") else role,
        purpose=_PURPOSES.get(role, "background") if role else None,
        started_at=None if duration is None else at - duration,
        ended_at=None if duration is None else at,
        status="ok",
    )
    if role == "subagent" and prompt_id:
        prompt_id = call.thread_id = prompt_id.rpartition("#")[0] or prompt_id
    # A headless run gives the session's id. Records without counts pair only if no turn differs.
    if prompt_id != session and (name == _ERROR or call.counts != UNKNOWN):
        call.turn_id = prompt_id
    call.family = key_of("prompt", session, prompt_id) if session and prompt_id else None
    if name == _ERROR:
        call.status = "cancelled" if attributes.get("error.type") == "AbortError" else "error"
        call.id_kind = MESSAGE_IDS  # A failed attempt leaves no message, so it must pair with none.
    yield call
    if bad_detail:
        yield bad_detail
