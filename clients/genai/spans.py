"""Inference spans of any program, by OpenTelemetry's GenAI conventions or OpenInference's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from buddyledger.receiver import reading
from buddyledger.receiver.reading import first_label
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import GLOBAL_ID_LENGTH, MAX_LABEL, key_of, request_key, span_ids
from buddyledger.usage.jsontext import decode
from buddyledger.usage.records import FORWARDED_CALL, RESPONSE_IDS, Observation
from buddyledger.usage.signals import Attributes, Span

_INFERENCE = ("chat", "text_completion", "completion", "generate_content", "responses", "llm")
_EMBEDDING = ("embeddings", "embedding")
_RESPONSE_ID = re.compile(r"[\w-]{1,128}", re.ASCII)
_KINDS = (
    "openinference.span.kind",
    "traceloop.span.kind",
    "gen_ai.operation.name",
    "llm.request.type",
)


def _operation(attributes: Attributes) -> str | None:
    if kind := first_label(attributes, *_KINDS):
        return kind.lower()
    # Conventions older than the operation's name put a model on inference spans only.
    is_agent = any(name.startswith("gen_ai.agent.") for name in attributes)
    return "chat" if "gen_ai.request.model" in attributes and not is_agent else None


class _Named(msgspec.Struct):
    id: str | None = None


class _Output(_Named):
    """A provider's response, or LangChain's result, which holds it under `llm_output`."""

    usage: msgspec.Raw = msgspec.Raw()
    model: msgspec.Raw = msgspec.Raw()
    llm_output: _Named | None = None


_OUTPUT = msgspec.json.Decoder(_Output)


def _id_in_output(attributes: Attributes) -> str | None:
    """OpenInference has the response's id only there. Nothing else of it is read."""
    try:
        output = decode(_OUTPUT, str(attributes.get("output.value")).encode())
    except InvalidRecord:
        return None
    # A reply that is itself JSON may have an `id` of its own, which is content.
    named = output if output.usage and output.model else output.llm_output
    return named.id if named and _RESPONSE_ID.fullmatch(named.id or "") else None


class _Identity(NamedTuple):
    key: str
    format: str
    id_kind: str | None = None


def _identify(
    span: Span, service: str | None, response_id: str | None, session: str | None
) -> _Identity:
    # The ids alone show this, so it holds also where a Collector has dropped attributes.
    if span.trace_id + span.span_id == span_ids(call_id := span.trace_id[:24]):
        return _Identity(call_id, FORWARDED_CALL, FORWARDED_CALL)
    # Two instrumentations in one program may each report a call.
    form = f"span {service} {span.scope}".rstrip()[:MAX_LABEL]
    if response_id and len(response_id) >= GLOBAL_ID_LENGTH:
        return _Identity(request_key(response_id, ""), form, RESPONSE_IDS)
    # Some servers number their responses, and such a number says nothing without a session.
    if response_id and session:
        return _Identity(request_key(response_id, session), form)
    return _Identity(key_of("span", reading.required_place(span)), form)


def read(span: Span) -> Iterator[Observation]:
    """Nothing for agent, workflow, chain and tool spans, which repeat their children's totals."""
    attributes = span.attributes
    operation = _operation(attributes)
    if operation not in _INFERENCE and operation not in _EMBEDDING:
        return
    place = reading.required_place(span)
    start, end = reading.read_interval(span)
    counts, total = reading.read_counts(attributes)
    if operation in _EMBEDDING and counts.input_tokens and counts.output_tokens is None:
        counts = msgspec.structs.replace(counts, output_tokens=0)
    session = first_label(attributes, "gen_ai.conversation.id", "session.id", "gen_ai.session.id")
    response_id = first_label(attributes, "gen_ai.response.id") or _id_in_output(attributes)
    service = first_label(span.resource, "service.name")
    identity = _identify(span, service, response_id, session)
    first_chunk = attributes.get("gen_ai.response.time_to_first_chunk")
    yield Observation(
        "span",
        identity.key,
        start,
        counts,
        total,
        request_id=response_id,
        product=service,
        model=first_label(
            attributes, "gen_ai.response.model", "llm.model_name", "embedding.model_name"
        ),
        requested_model=first_label(attributes, "gen_ai.request.model"),
        provider=first_label(
            attributes, "gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system"
        ),
        session_id=session,
        agent=first_label(attributes, "gen_ai.agent.name"),
        user_id=first_label(attributes, "user.id", "enduser.id")
        or first_label(span.resource, "user.id", "enduser.id"),
        started_at=start,
        ended_at=end,
        first_token_ms=reading.read_duration(first_chunk, 1000),
        status="error" if span.failed or attributes.get("error.type") else "ok",
        span=f"{place} inference",
        format=identity.format,
        id_kind=identity.id_kind,
    )
