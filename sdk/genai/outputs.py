"""What is read of a provider's response that a span holds as text: its id, usage and terms."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from buddyledger.model.errors import InvalidRecord
from buddyledger.model.signals import Attributes
from buddyledger.sdk.jsontext import decode
from buddyledger.usage.providers.anthropic import Split, split_iterations
from buddyledger.usage.responses import terms_in_response
from buddyledger.usage.terms import Terms, read_terms, read_tier

_RESPONSE_ID = re.compile(r"[\w-]{1,128}", re.ASCII)


class _Named(msgspec.Struct):
    id: str | None = None


class _Output(_Named):
    """A provider's response, or LangChain's result, which holds it under `llm_output`."""

    usage: msgspec.Raw = msgspec.Raw()
    model: msgspec.Raw = msgspec.Raw()
    llm_output: _Named | None = None


_OUTPUT = msgspec.json.Decoder(_Output)


def id_in_output(attributes: Attributes) -> str | None:
    """The response's id in `output.value`, the only place where OpenInference has it."""
    try:
        output = decode(_OUTPUT, str(attributes.get("output.value")).encode())
    except InvalidRecord:
        return None
    # A reply that is itself JSON may have an `id` of its own, which is content.
    named = output if output.usage and output.model else output.llm_output
    return named.id if named and _RESPONSE_ID.fullmatch(named.id or "") else None


class _Message(msgspec.Struct):
    type: Any = None
    usage: dict[str, Any] = {}


class _Metadata(_Message):
    anthropic: _Message | None = None
    openai: dict[str, Any] = {}


_METADATA = msgspec.json.Decoder(_Metadata)


def iterations_in_output(attributes: Attributes) -> Split | None:
    """Anthropic's usage, if it has iterations. The attributes with counts leave those out."""
    for name in ("output.value", "ai.response.providerMetadata"):
        text = attributes.get(name)
        if not isinstance(text, str) or '"iterations"' not in text:
            continue
        try:
            found = decode(_METADATA, text.encode())
            message = found if found.type == "message" else found.anthropic
            if message and message.usage.get("iterations"):
                split = split_iterations(message.usage)
                return split if split.reply.counts.total_tokens else None
        except InvalidRecord:
            continue
    return None


# Without one of these a response states no terms, and is not worth decoding.
_TERM_NAMES = re.compile(
    "service_tier|serviceTier|traffic_type|trafficType|speed|inference_geo|web_search|webSearch"
)
_OBJECT = msgspec.json.Decoder(dict[str, Any])


def terms_in_output(attributes: Attributes) -> Terms:
    """The terms in OpenInference's whole response, or in the AI SDK's metadata of a provider."""
    whole, metadata = attributes.get("output.value"), attributes.get("ai.response.providerMetadata")
    with suppress(InvalidRecord):
        if isinstance(whole, str) and _TERM_NAMES.search(whole):
            return terms_in_response(decode(_OBJECT, whole.encode()))
        if isinstance(metadata, str):
            found = decode(_METADATA, metadata.encode())
            if found.anthropic:
                return read_terms(found.anthropic.usage)
            return Terms(read_tier(found.openai.get("serviceTier")))
    return Terms()
