"""Providers' responses, whole or streamed, as counts."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from buddyledger.usage import dialects
from buddyledger.usage.counts import UNKNOWN, Counts
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import read_iso_time, read_label, read_time
from buddyledger.usage.records import Status

Json = dict[str, Any]
_OUTPUT_COUNTS = ("output_tokens", *Counts.__struct_fields__[dialects.REASONING :])
_MILLISECONDS_FROM = 10**11  # As seconds, the year 5138.


class Response(msgspec.Struct, frozen=True):
    """What a provider's response says about its call. It holds none of the content."""

    id: str | None = None
    model: str | None = None
    created_ms: int | None = None
    counts: Counts = UNKNOWN
    reported_total: int | None = None
    status: Status = "error"


class Chunk(msgspec.Struct):
    """A response or a piece of one, in terms common to all providers."""

    dialect: dialects.Dialect
    id: object = None
    model: object = None
    created_ms: int | None = None
    usage: object = None
    opens: bool = False
    status: Status | None = None  # Set when nothing but usage can follow.
    trails: bool = False  # It can only belong to the response before it.


class Accumulator:
    """Takes the chunks of one stream, one at a time, as dicts or SDK objects."""

    def __init__(self) -> None:
        self._response = Response()
        self._usage: Json = {}
        self.finished = False

    def add(self, chunk: object) -> None:
        """Take the next chunk. One that says nothing about the call is ignored."""
        if known := read_chunk(chunk):
            self.take(known)

    def take(self, chunk: Chunk) -> None:
        before = self._response
        counts, total = before.counts, before.reported_total
        if chunk.usage is not None:
            if not isinstance(chunk.usage, dict):
                raise InvalidRecord("bad_shape", "the usage is not an object")
            # Streams repeat running totals: a figure replaces the earlier one.
            usage = self._usage | {k: v for k, v in chunk.usage.items() if v is not None}
            counts, total = chunk.dialect.read(usage)
            self._usage = usage
        self.finished |= chunk.status is not None
        self._response = Response(
            before.id or read_label(chunk.id),
            read_label(chunk.model) or before.model,
            before.created_ms or chunk.created_ms,
            UNKNOWN if counts.totals == (0, 0) else counts,
            total,
            chunk.status or before.status,
        )

    @property
    def response(self) -> Response:
        """The call so far. Until it has ended, only its input is known."""
        if self.finished:
            return self._response
        counts = msgspec.structs.replace(self._response.counts, **dict.fromkeys(_OUTPUT_COUNTS))
        return msgspec.structs.replace(self._response, counts=counts, reported_total=None)

    def end(self) -> None:
        """The stream has closed properly, so its last counts are final."""
        self.take(Chunk(dialects.OPENAI_CHAT, status="ok"))


def read_response(response: object) -> Response:
    """Read a whole response, given as a dict or an SDK object."""
    chunk = read_chunk(response)
    if chunk is None:
        raise InvalidRecord("bad_shape", "not an OpenAI, DeepSeek, Anthropic or Gemini response")
    accumulator = Accumulator()
    accumulator.take(chunk)
    return accumulator.response


def read_chunk(value: object) -> Chunk | None:
    if dump := getattr(value, "model_dump", None):
        value = dump(mode="json", by_alias=True, warnings=False)
    if not isinstance(value, Mapping):
        return None
    data = dict(value)
    for reader in (_openai_chat, _openai_responses, _anthropic, _gemini):
        if chunk := reader(data):
            return chunk
    return None


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _seconds(value: object) -> int | None:
    if not value:
        return None
    if isinstance(value, int | float) and value < _MILLISECONDS_FROM:
        value *= 1000
    return read_time(value, "created")


_CONTENT = ("content", "reasoning_content", "tool_calls")


def _openai_chat(data: Json) -> Chunk | None:
    if data.get("type") == "chunk":  # The SDK's stream helper wraps each chunk.
        data = _object(data.get("chunk"))
    choices = _objects(data.get("choices"))
    # Moonshot puts a stream's usage in the choice.
    usage = data.get("usage") or (choices[0].get("usage") if choices else None)
    if "choices" not in data and "prompt_tokens" not in _object(usage):
        return None
    if data.get("object") == "list":  # Embeddings have no output.
        usage = {"completion_tokens": 0} | _object(usage)
    whole = any("message" in choice for choice in choices) or data.get("object") == "list"
    done = whole or any(choice.get("finish_reason") for choice in choices)
    # Some servers put running counts beside each piece of content.
    deltas = [_object(choice.get("delta")) for choice in choices]
    running = not done and any(delta.get(name) for delta in deltas for name in _CONTENT)
    done = done or (bool(usage) and not running)
    return Chunk(
        dialects.OPENAI_CHAT,
        data.get("id"),
        data.get("model"),
        _seconds(data.get("created")),
        usage,
        opens=whole,
        status="ok" if done else None,
        trails=not choices,
    )


_RESPONSE_STATUS: dict[str, Status | None] = {
    "queued": None,
    "in_progress": None,
    "failed": "error",
    "cancelled": "cancelled",
}


def _openai_responses(data: Json) -> Chunk | None:
    whole = data.get("object") == "response"
    if not whole and not str(data.get("type")).startswith("response."):
        return None
    response = data if whole else _object(data.get("response"))
    return Chunk(
        dialects.OPENAI_RESPONSES,
        response.get("id"),
        response.get("model"),
        _seconds(response.get("created_at")),
        response.get("usage"),
        opens=whole or data["type"] == "response.created",
        status=_RESPONSE_STATUS.get(str(response.get("status")), "ok") if response else None,
    )


def _anthropic(data: Json) -> Chunk | None:
    kind = data.get("type")
    if kind == "message_delta":
        return Chunk(dialects.ANTHROPIC, usage=data.get("usage"), status="ok", trails=True)
    if kind == "message" and "usage" in data:
        name, model = data.get("id"), data.get("model")
        return Chunk(dialects.ANTHROPIC, name, model, None, data["usage"], True, "ok")
    if kind == "message_start":
        message = _object(data.get("message"))
        usage = message.get("usage")
        return Chunk(dialects.ANTHROPIC, message.get("id"), message.get("model"), None, usage, True)
    return None


def _camel(data: Json) -> Json:
    """Google's SDK saves in snake case what its API sends in camel case."""
    return {re.sub("_(.)", lambda m: m[1].upper(), key): value for key, value in data.items()}


def _gemini(data: Json) -> Chunk | None:
    if not data.keys() & {"usageMetadata", "usage_metadata", "candidates"}:
        return None
    data = _camel(data)
    candidates = list(map(_camel, _objects(data.get("candidates"))))
    done = not candidates or any(candidate.get("finishReason") for candidate in candidates)
    usage = None
    # Earlier chunks hold running counts, which are not the call's.
    if done and (given := _camel(_object(data.get("usageMetadata")))):
        usage = given | {"candidatesTokenCount": given.get("candidatesTokenCount") or 0}
        for name in ("promptTokensDetails", "candidatesTokensDetails"):
            parts = map(_camel, _objects(given.get(name)))
            usage[name] = {str(part.get("modality")): part.get("tokenCount") for part in parts}
    created = data.get("createTime")
    return Chunk(
        dialects.GEMINI,
        data.get("responseId"),
        data.get("modelVersion"),
        read_iso_time(created, "createTime") if created else None,
        usage,
        status="ok" if done else None,
    )
