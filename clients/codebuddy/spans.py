"""CodeBuddy's spans and usage events. Before 2.192 a span has counts only under agentlens."""

from collections.abc import Iterator

from msgspec.structs import replace

from buddyledger.clients.codebuddy.agents import PURPOSES
from buddyledger.clients.codebuddy.dialects import CLIENT_SPAN, CLIENT_SPAN_WITH_CACHE
from buddyledger.clients.codebuddy.paths import REQUEST_IDS
from buddyledger.sdk import (
    Attributes,
    Event,
    InvalidRecord,
    Observation,
    Purpose,
    Span,
    Status,
    first_label,
    from_digits,
    key_of,
    read_counts,
    read_credits,
    read_duration,
    read_interval,
    read_nanos,
    read_workplace,
    request_key,
    required_place,
)

_PREFIX = "codebuddy_code."
_USAGE_EVENT = "codebuddy_code.cli.model_request.usage"
_CANCELLED = ("cancelled", "canceled", "aborted", "abort")


def owns(span: Span) -> bool:
    # In agentlens mode the client's other spans carry GenAI names too, but are never a call.
    return span.name.startswith(_PREFIX) or "extVersion" in span.resource


def read(span: Span) -> Iterator[Observation | InvalidRecord]:
    if span.name == "codebuddy_code.model_stream":
        yield _stream(span)
    elif span.name == "codebuddy_code.model_request" and (request := _request(span)):
        yield request
    for number, event in enumerate(span.events):
        if event.name == _USAGE_EVENT:
            try:
                yield _usage_event(span, event, number)
            except InvalidRecord as error:
                yield error


def _stream(span: Span) -> Observation:
    observation = _observe_interval(span, "stream")
    _add_usage(observation, span.attributes, "wb.model.credit")
    outcome = span.attributes.get("stream.status")
    status: Status = "error" if span.failed or outcome == "error" else "ok"
    observation.status = "cancelled" if outcome in _CANCELLED else status
    waited = observation.first_token_ms = read_duration(span.attributes.get("first_token_ms"))
    # The span starts at the response's headers, but the wait counts from the request's start.
    for event in span.events:
        if event.name == "first_token_received" and waited is not None:
            sent = read_nanos(event.time_ns or span.start_ns, "the event's time") - waited
            observation.started_at = min(sent, observation.observed_at)
    return observation


def _request(span: Span) -> Observation | None:
    code = span.attributes.get("http.status_code")
    refused = isinstance(code, int | float) and code >= 400
    if span.failed and not refused:
        return None  # It never reached a server.
    observation = _observe_interval(span, "request")
    # An accepted request's outcome is its stream's.
    observation.status = "error" if refused else None
    return observation


def _observe_interval(span: Span, kind: str) -> Observation:
    start, end = read_interval(span)
    attributes = span.attributes
    request_id = first_label(attributes, "request.id", "workbuddy.request_id")
    observation = _observe(span, request_id, start, kind)
    observation.started_at, observation.ended_at = start, end
    # `gen_ai.response.model` only repeats this, and `gen_ai.system` is guessed from it.
    observation.requested_model = first_label(attributes, "model.id", "gen_ai.request.model")
    observation.agent = first_label(attributes, "agent.name")
    observation.purpose = _purpose(attributes, observation.agent)
    return observation


def _usage_event(span: Span, event: Event, number: int) -> Observation:
    request_id = first_label(event.attributes, "codebuddy.stage.modelRequestId")
    at = read_nanos(event.time_ns, "the event's time")
    observation = _observe(span, request_id, at, f"event {number}")
    _add_usage(observation, event.attributes, "codebuddy.stage.credit")
    observation.model = first_label(event.attributes, "codebuddy.stage.model")
    observation.turn_id = observation.turn_id or first_label(
        event.attributes, "codebuddy.request.id"
    )
    return observation


def _add_usage(observation: Observation, attributes: Attributes, credit_name: str) -> None:
    observation.credits = read_credits(from_digits(attributes.get(credit_name)))
    try:
        counts, total = read_counts(attributes, CLIENT_SPAN_WITH_CACHE)
    except InvalidRecord:
        # The client takes each figure from the first field that has it, so a gateway's may clash.
        counts, total = read_counts(attributes, CLIENT_SPAN)
    # The client writes 0 for a provider's cache figure that it does not understand. It does
    # understand those of the vendor's own models, which are the ones with credits.
    if observation.credits is None and not (counts.cache_read_tokens or counts.cache_write_tokens):
        counts = replace(counts, cache_read_tokens=None, cache_write_tokens=None)
    observation.counts, observation.reported_total = counts, total


def _observe(span: Span, request_id: str | None, at: int, kind: str) -> Observation:
    attributes, resource = span.attributes, span.resource
    place = required_place(span)
    if request_id is None:
        # Without it the transcript's line for the same call would count a second time.
        raise InvalidRecord("bad_id", "the model call has no request id")
    own_session = first_label(attributes, "workbuddy.session_id", "conversation.id")
    session = first_label(attributes, "codebuddy.session_id") or own_session
    folder, project = read_workplace(resource.get("workspacePath"))
    return Observation(
        "span",
        request_key(request_id, own_session or session or key_of(span.trace_id)),
        at,
        request_id=request_id,
        # Both products send the same names. A transcript or a trace file corrects this.
        product="codebuddy",
        host_app=first_label(resource, "ideType"),
        session_id=session,
        turn_id=first_label(attributes, "conversation.request.id"),
        project=project,
        folder=folder,
        user_id=first_label(resource, "userId"),
        span=f"{place} {kind}",
        id_kind=REQUEST_IDS,
        thread_id=None if own_session == session else own_session,
    )


def _purpose(attributes: Attributes, agent: str | None) -> Purpose | None:
    """A span's purpose. It is never `main`, because an automatic compaction looks the same."""
    if purpose := PURPOSES.get(agent):
        return purpose
    root, own = attributes.get("codebuddy.session_id"), attributes.get("workbuddy.session_id")
    if root and own and root != own:
        return "background" if agent == "unknown" else "subagent"
    return None
