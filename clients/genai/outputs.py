"""What is read of a provider's response that a span holds as text: its id and its usage."""

import re
from typing import Any

import msgspec

from buddyledger.sdk import Attributes, InvalidRecord, Split, decode, split_iterations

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
    """OpenInference has the response's id only there."""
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
