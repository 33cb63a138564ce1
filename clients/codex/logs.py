"""Log records. None names a response, so they pair with a rollout's calls by thread and counts."""

from collections.abc import Iterator

from buddyledger.clients.codex.paths import PRODUCT
from buddyledger.sdk import (
    INPUT,
    OUTPUT,
    READ,
    REASONING,
    TOTAL,
    WRITE,
    Dialect,
    InvalidRecord,
    LogReader,
    LogRecord,
    Observation,
    first_label,
    key_of,
    read_event_time,
    read_tier,
    unknown_if_zero,
)

_USAGE = Dialect(
    {
        "input_token_count": INPUT,
        "output_token_count": OUTPUT,
        "cached_token_count": READ,
        "cache_write_token_count": WRITE,
        "reasoning_token_count": REASONING,
        "tool_token_count": TOTAL,  # Despite its name.
    }
)


def _owns(record: LogRecord) -> bool:
    event = record.attributes
    name, failed = event.get("event.name"), "error.message" in event
    if name == "codex.sse_event":
        # Over HTTP every call has a second record of this kind, without counts or an error.
        ends_a_request = failed or "input_token_count" in event
        return ends_a_request and event.get("event.kind") == "response.completed"
    if name == "codex.api_request":
        return failed and (first_label(event, "endpoint") or "/responses").startswith("/responses")
    return False


def _read(record: LogRecord) -> Iterator[Observation | InvalidRecord]:
    event, at = record.attributes, read_event_time(record)
    counts, total, bad_detail = _USAGE.read_leniently(event)
    if bad_detail:
        yield bad_detail
    thread = first_label(event, "conversation.id")
    is_warm_up = counts.output_tokens == 0 and not event.get("model_reasoning_effort")
    # Even a failure has no interval here: it would replace that of the retry's rollout line.
    yield Observation(
        "log",
        key_of(PRODUCT, event["event.name"], thread, at, *counts.totals),
        at,
        unknown_if_zero(counts),
        total,
        product=PRODUCT,
        host_app=first_label(event, "originator"),
        model=first_label(event, "model"),
        session_id=thread,
        status=None if "input_token_count" in event else "error",
        tier=read_tier(event.get("service_tier")),
        doubt="warm_up" if is_warm_up else None,
    )


READER = LogReader(_owns, _read)
