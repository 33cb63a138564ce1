"""What leaves the machine: an observation for a hub, or a call as a standard GenAI span."""

import secrets
import time
from collections.abc import Mapping
from functools import lru_cache
from importlib.metadata import version
from typing import NamedTuple, TypeVar

import msgspec
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from buddyledger.exporter.model_names import without_folders
from buddyledger.model import wire
from buddyledger.model.continuity import HEARTBEAT_SPAN, Stretch
from buddyledger.model.keys import span_ids
from buddyledger.model.records import Call, Observation
from buddyledger.model.users import UserAttributes, assigned_at

R = TypeVar("R", Observation, Call)
_NS_PER_MS = 1_000_000
VERSION = version("buddyledger")
_SCOPE = InstrumentationScope("buddyledger", VERSION)
_OWN_LABELS = (
    *("call_id", "grain", "status", "sources", "credits", "tier", "region", "searches"),
    *("host_app", "project", "branch", "turn_id", "purpose", "machine"),
)
# The conventions require a provider, which they define as the API that the client speaks. A call
# that states none gets its product's, or else the product's own name.
_PROVIDERS = {"claude-code": "anthropic", "codex": "openai", "gemini-cli": "gcp.gemini"}
_STANDARD_COUNTS = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_write.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
}


class OutgoingLabels(NamedTuple):
    """The user and attributes that a forwarded record gets where it has none of its own.

    A user's attributes in `users` replace even the record's own.
    """

    user: str | None
    attributes: Mapping[str, str]
    users: UserAttributes

    def apply(self, record: R) -> R:
        attributes = {**self.attributes, **msgspec.json.decode(record.attributes or "{}")}
        at_ms = record.started_at if isinstance(record, Call) else record.observed_at
        attributes |= assigned_at(self.users.get(record.user_id or self.user or "", ()), at_ms)
        return msgspec.structs.replace(
            record,
            user_id=record.user_id or self.user,
            attributes=msgspec.json.encode(attributes).decode() if attributes else None,
            model=without_folders(record.model),
            requested_model=without_folders(record.requested_model),
        )


def observation_span(
    observation: Observation, own_user: str | None = None, stretch: Stretch | None = None
) -> ReadableSpan:
    # All of one machine's records go as one user's, whatever its clients call that user.
    user = observation.sender or (observation.user_id if observation.forwarded else own_user)
    if stretch and user != own_user:
        stretch = msgspec.structs.replace(stretch, relayed=True)
    at = observation.observed_at * _NS_PER_MS
    return ReadableSpan(
        wire.SPAN_NAME,
        _context(observation.observation_id),
        resource=_sidecar(user, stretch),
        attributes=wire.to_attributes(observation),
        start_time=at,
        end_time=at,
        instrumentation_scope=_SCOPE,
    )


def heartbeat_span(user: str | None, stretch: Stretch) -> ReadableSpan:
    now = time.time_ns()
    return ReadableSpan(
        HEARTBEAT_SPAN,
        _context(secrets.token_hex(12)),
        resource=_sidecar(user, stretch),
        start_time=now,
        end_time=now,
        instrumentation_scope=_SCOPE,
    )


@lru_cache(maxsize=256)
def _sidecar(user: str | None, stretch: Stretch | None) -> Resource:
    named = {wire.USER_ATTRIBUTE: user} if user else {}
    covered = stretch.to_attributes() if stretch else {}
    return Resource({"service.name": "buddyledger", **named, **covered})


def call_span(call: Call) -> ReadableSpan:
    waited, failed = call.first_token_ms, call.status == "error"
    requested, product = call.requested_model or call.model, call.product or "unknown"
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": call.provider or _PROVIDERS.get(product, product),
        "gen_ai.request.model": requested,
        "gen_ai.response.model": call.model,
        "gen_ai.response.id": call.request_id,
        "gen_ai.response.time_to_first_chunk": None if waited is None else waited / 1000,
        "gen_ai.conversation.id": call.session_id,
        "gen_ai.agent.name": call.agent,
        "user.id": call.user_id,
        "error.type": "_OTHER" if failed else None,
    }
    attributes |= {wire.PREFIX + name: getattr(call, name) for name in _OWN_LABELS}
    for name, count in msgspec.structs.asdict(call.counts).items():
        attributes[_STANDARD_COUNTS.get(name, wire.PREFIX + name)] = count
    return ReadableSpan(
        f"chat {requested}" if requested else "chat",
        _context(call.call_id),
        resource=_resource(call.product, call.attributes),
        attributes={name: value for name, value in attributes.items() if value is not None},
        kind=SpanKind.CLIENT,
        status=Status(StatusCode.ERROR if failed else StatusCode.UNSET),
        start_time=call.started_at * _NS_PER_MS,
        end_time=(call.started_at + (call.duration_ms or 0)) * _NS_PER_MS,
        instrumentation_scope=_SCOPE,
    )


@lru_cache(maxsize=256)
def _resource(product: str, attributes: str | None) -> Resource:
    return Resource(msgspec.json.decode(attributes or "{}") | {"service.name": product})


def _context(key: str) -> SpanContext:
    """Ids made of the key alone, so that a repeat has the same ones whatever else has changed."""
    digits = span_ids(key)
    return SpanContext(
        int(digits[:32], 16), int(digits[32:], 16), False, TraceFlags(TraceFlags.SAMPLED)
    )
