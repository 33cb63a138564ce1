"""Inference spans of any program, by OpenTelemetry's GenAI conventions or OpenInference's."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from buddyledger.model.errors import BadDetail, InvalidRecord
from buddyledger.model.fields import MAX_LABEL
from buddyledger.model.keys import GLOBAL_ID_LENGTH, key_of, request_key, span_ids
from buddyledger.model.records import FORWARDED_CALL, RESPONSE_IDS, Observation
from buddyledger.model.signals import Attributes, Span
from buddyledger.sdk.genai.outputs import id_in_output, iterations_in_output, terms_in_output
from buddyledger.sdk.otlp import (
    first_label,
    read_duration,
    read_interval,
    read_nanos,
    read_usage,
    required_place,
)
from buddyledger.usage.providers.anthropic import Split, observe_side_calls
from buddyledger.usage.terms import Terms, read_region, read_searches, read_tier

_INFERENCE = ("chat", "text_completion", "completion", "generate_content", "responses", "llm")
_EMBEDDING = ("embeddings", "embedding")
# The AI SDK's other spans enclose these.
_VERCEL_STEPS = {"doGenerate": "chat", "doStream": "chat", "doEmbed": "embeddings"}
_MODELS = (
    *("gen_ai.response.model", "llm.response.model_name", "llm.model_name"),
    *("embedding.model_name", "ai.response.model"),
)
_PROVIDERS = (
    "gen_ai.provider.name",
    "gen_ai.system",
    "llm.provider",
    "llm.system",
    "ai.model.provider",
)
# The conventions name only OpenAI's tier. The names with `buddyledger` are open to any program.
_TIERS = (
    "buddyledger.tier",
    "openai.response.service_tier",
    "gen_ai.openai.response.service_tier",
)
_REQUESTED_TIERS = ("openai.request.service_tier", "gen_ai.openai.request.service_tier")
_KINDS = (
    "openinference.span.kind",
    "traceloop.span.kind",
    "gen_ai.operation.name",
    "llm.request.type",
)


def _operation(attributes: Attributes) -> str | None:
    if kind := first_label(attributes, *_KINDS):
        return kind.lower()
    if step := first_label(attributes, "ai.operationId"):
        return _VERCEL_STEPS.get(step.rpartition(".")[2])
    # Conventions older than the operation's name put a model on inference spans only.
    is_agent = any(name.startswith("gen_ai.agent.") for name in attributes)
    return "chat" if "gen_ai.request.model" in attributes and not is_agent else None


class _Identity(NamedTuple):
    key: str
    format: str
    id_kind: str | None = None


def _identify(
    span: Span, service: str | None, response_id: str | None, session: str | None
) -> _Identity:
    # A forwarded call is known by its ids alone, because a Collector may drop attributes.
    if span.trace_id + span.span_id == span_ids(call_id := span.trace_id[:24]):
        return _Identity(call_id, FORWARDED_CALL, FORWARDED_CALL)
    # Two instrumentations in one program may each report a call.
    form = f"span {service} {span.scope}".rstrip()[:MAX_LABEL]
    if response_id and len(response_id) >= GLOBAL_ID_LENGTH:
        return _Identity(request_key(response_id, ""), form, RESPONSE_IDS)
    # Some servers number their responses, and such a number says nothing without a session.
    if response_id and session:
        return _Identity(request_key(response_id, session), form)
    return _Identity(key_of("span", required_place(span)), form)


def _interval(span: Span) -> tuple[int, int | None, BadDetail | None]:
    """A span's start and end. If only one time is sound, it stands as the start, without an end."""
    try:
        return *read_interval(span), None
    except InvalidRecord as error:
        for moment in (span.start_ns, span.end_ns) if error.code == "bad_time" else ():
            with suppress(InvalidRecord):
                return read_nanos(moment, ""), None, BadDetail(str(error))
        raise


def _terms(attributes: Attributes) -> Terms:
    """A span's terms. The tier that was asked for stands only if nothing says which answered."""
    requested = Terms(read_tier(first_label(attributes, *_REQUESTED_TIERS)))
    stated = Terms(
        read_tier(first_label(attributes, *_TIERS)),
        read_region(attributes.get("buddyledger.region")),
        read_searches(attributes.get("buddyledger.searches")),
    )
    return requested.updated(terms_in_output(attributes)).updated(stated)


def read_genai_span(span: Span) -> Iterator[Observation | InvalidRecord]:
    """The calls in an inference or embedding span.

    Agent, workflow, chain and tool spans yield nothing, since they repeat their children's totals.
    """
    attributes = span.attributes
    operation = _operation(attributes)
    if operation not in _INFERENCE and operation not in _EMBEDDING:
        return
    place = required_place(span)
    start, end, bad_time = _interval(span)
    split = iterations_in_output(attributes) or Split(read_usage(attributes))
    counts, total, bad_count = split.reply
    if operation in _EMBEDDING and counts.input_tokens and counts.output_tokens is None:
        counts = msgspec.structs.replace(counts, output_tokens=0)
    session = first_label(attributes, "gen_ai.conversation.id", "session.id", "gen_ai.session.id")
    response_id = first_label(attributes, "gen_ai.response.id") or id_in_output(attributes)
    service = first_label(span.resource, "service.name")
    identity = _identify(span, service, response_id, session)
    first_chunk = attributes.get("gen_ai.response.time_to_first_chunk")
    first_token_ms = read_duration(first_chunk, 1000)
    if first_token_ms is None:
        first_token_ms = read_duration(attributes.get("ai.response.msToFirstChunk"))
    tier, region, searches = _terms(attributes)
    reply = Observation(
        "span",
        identity.key,
        start,
        counts,
        total,
        request_id=response_id,
        product=service,
        model=split.model or first_label(attributes, *_MODELS),
        requested_model=first_label(
            attributes, "gen_ai.request.model", "llm.request.model_name", "ai.model.id"
        ),
        provider=first_label(attributes, *_PROVIDERS),
        tier=tier,
        region=region,
        searches=searches,
        session_id=session,
        agent=first_label(attributes, "gen_ai.agent.name"),
        user_id=first_label(attributes, "user.id", "enduser.id")
        or first_label(span.resource, "user.id", "enduser.id"),
        started_at=start,
        ended_at=end,
        first_token_ms=first_token_ms,
        status="error" if span.failed or attributes.get("error.type") else "ok",
        span=f"{place} inference",
        format=identity.format,
        id_kind=identity.id_kind,
    )
    yield from (reply, *observe_side_calls(reply, split.side_calls))
    yield from filter(None, (bad_count, bad_time))
