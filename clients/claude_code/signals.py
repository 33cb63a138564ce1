"""Claude Code's telemetry. A call is an `api_request` event; its spans only repeat the events."""

from collections.abc import Iterator

from buddyledger.clients.claude_code.counts import read_usage, unfinished
from buddyledger.clients.claude_code.names import (
    PRODUCT,
    Identity,
    identify_request,
    read_query_source,
)
from buddyledger.sdk import (
    Attributes,
    InvalidRecord,
    LogRecord,
    Observation,
    Span,
    Status,
    Usage,
    first_label,
    from_digits,
    key_of,
    read_duration,
    read_event_time,
    read_tier,
)

_SCOPE = "com.anthropic.claude_code"
_PREFIX = "claude_code."
_CUT_SHORT: dict[str | None, Status] = {"failed": "error", "cancelled": "cancelled"}


def owns_span(span: Span) -> bool:
    """Know a span by its scope or its name, because users can change `service.name`."""
    return span.scope.startswith(_SCOPE) or span.name.startswith(_PREFIX)


def read_span(span: Span) -> tuple[()]:
    """Read nothing, because a span adds a cut attempt's counts to those of its retry."""
    return ()


def owns_log(record: LogRecord) -> bool:
    return record.scope.startswith(_SCOPE) or _qualified_name(record) is not None


def _qualified_name(record: LogRecord) -> str | None:
    for name in (record.body, record.event_name, record.attributes.get("event.name")):
        if type(name) is str and name.startswith(_PREFIX):
            return name.removeprefix(_PREFIX)
    return None


def read_log(record: LogRecord) -> Iterator[Observation | InvalidRecord]:
    # A request's id does not mark a call, because tool and response events repeat it.
    name = _qualified_name(record) or record.attributes.get("event.name")
    if name in ("api_request", "api_error"):
        yield from _read_request(record, failed=name == "api_error")


def _read_request(record: LogRecord, failed: bool) -> Iterator[Observation | InvalidRecord]:
    attributes, ended_at = record.attributes, read_event_time(record)
    counts, _, bad_detail = _read_usage(attributes)
    cut_short = "error" if failed else _CUT_SHORT.get(first_label(attributes, "request_status"))
    duration = read_duration(attributes.get("duration_ms"))
    session_id, model = first_label(attributes, "session.id"), first_label(attributes, "model")
    sequence = attributes.get("event.sequence")
    identity = identify_request(attributes.get("request_id")) or Identity(
        key_of("claude-code event", session_id, ended_at, sequence, duration, model, counts.totals)
    )
    purpose, agent = read_query_source(attributes.get("query_source"))
    if purpose == "subagent":
        agent = first_label(attributes, "agent.name") or agent
    yield Observation(
        "log",
        identity.key,
        ended_at,
        unfinished(counts) if cut_short else counts,  # The output is then the client's estimate.
        request_id=first_label(attributes, "request_id"),
        product=PRODUCT,
        model=model,
        session_id=session_id,
        thread_id=first_label(attributes, "agent_id"),
        turn_id=first_label(attributes, "prompt.id"),
        agent=agent,
        purpose=purpose,
        # The record's own `user.id` is a random one for each home.
        user_id=first_label(record.resource, "user.id", "enduser.id"),
        started_at=None if duration is None else ended_at - duration,
        ended_at=None if duration is None else ended_at,
        first_token_ms=read_duration(attributes.get("ttft_ms")),
        status=cut_short or "ok",
        tier=read_tier(attributes.get("speed")),  # As asked for. A transcript has the answer.
        id_kind=identity.id_kind,
    )
    if bad_detail:
        yield bad_detail


def _read_usage(attributes: Attributes) -> Usage:
    usage = {
        "input_tokens": attributes.get("input_tokens"),
        "output_tokens": attributes.get("output_tokens"),
        "cache_read_input_tokens": attributes.get("cache_read_tokens"),
        "cache_creation_input_tokens": attributes.get("cache_creation_tokens"),
        "cache_creation": {
            "ephemeral_5m_input_tokens": from_digits(attributes.get("cache_creation_5m_tokens")),
            "ephemeral_1h_input_tokens": attributes.get("cache_creation_1h_tokens"),
        },
    }
    return read_usage(usage, is_final=True).reply
