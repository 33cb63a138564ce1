"""Each provider's responses and stream events, in terms common to all of them."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from buddyledger.usage import dialects
from buddyledger.usage.figures import Dialect
from buddyledger.usage.records import Status

Json = dict[str, Any]
PROVIDERS = "OpenAI and those compatible with it, Anthropic, Gemini, Bedrock, Ollama or Cohere"
# Where batch results, Cloudflare, Code Assist and the SDKs' events hold a response.
_ENVELOPES = (("response", "body"), ("result", "message"), ("result",), ("response",), ("data",))
_STATUS: dict[str, Status | None] = {
    "queued": None,
    "in_progress": None,
    "cancelling": None,
    "failed": "error",
    "expired": "error",
    "cancelled": "cancelled",
}


class Chunk(msgspec.Struct):
    """A response or a piece of one."""

    dialect: Dialect
    id: object = None
    model: object = None
    created: object = None
    usage: object = None
    opens: bool = False
    status: Status | None = None  # Set when nothing but usage can follow.
    may_go_on: bool = False  # The status is only presumed: its usage may be a running count.
    trails: bool = False  # It can only belong to a response that has begun.
    ends_key: bool = False  # What follows it is no part of the content that stored keys hash.
    closes: bool = False  # A stream has one such chunk, which does not name its response.
    provider: str | None = None  # Set if the format has only one.


def read_chunk(value: object) -> Chunk | None:
    """None for what says nothing about a call. It takes a mapping or an SDK's object."""
    if dump := getattr(value, "model_dump", None):
        value = dump(mode="json", by_alias=True, warnings=False)
    if not isinstance(value, Mapping):
        return None
    for path in ((), *_ENVELOPES):
        data = dict(value)
        for name in path:
            data = _object(data.get(name))
        for reader in _READERS if data else ():
            if chunk := reader(data):
                return chunk
    return None


def is_stream_event(data: Json) -> bool:
    """Whether what is no chunk is still content, a ping or an error within a stream."""
    of_assistants = str(data.get("object") or data.get("event")).startswith("thread")
    return of_assistants or "type" in data or "event_type" in data


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _by_label(parts: list[Json], label: str, count: str) -> Json:
    return {str(part.get(label)): part.get(count) for part in parts}


def _status(data: Json) -> Status | None:
    return _STATUS.get(str(data.get("status")), "ok")


def _openai_run(data: Json) -> Chunk | None:
    """An Assistants run has the sum of its steps' usage, so only the run's is read."""
    if data.get("object") == "thread.run.step":
        return Chunk(dialects.OPENAI_COMPATIBLE, data.get("run_id"), opens=True)
    if data.get("object") != "thread.run":
        return None
    labels, usage = (data.get("id"), data.get("model"), data.get("created_at")), data.get("usage")
    return Chunk(dialects.OPENAI_COMPATIBLE, *labels, usage, opens=True, status=_status(data))


_CONTENT = (
    *("content", "reasoning", "reasoning_content", "refusal", "audio"),
    *("tool_calls", "function_call"),
)


def _is_running(delta: Json, usage: Json) -> bool:
    """Some servers put running counts beside the opening role, and beside each piece."""
    opens = delta.get("role") and usage.get("completion_tokens") in (None, 0, 1)
    return bool(opens or any(map(delta.get, _CONTENT)))


def _openai_chat(data: Json) -> Chunk | None:
    if data.get("type") == "chunk":  # The SDK's stream helper wraps each chunk.
        data = _object(data.get("chunk"))
    choices = _objects(data.get("choices"))
    # Moonshot puts a stream's usage in the choice, and Groq in an object of its own.
    usage = data.get("usage") or (choices[0].get("usage") if choices else None)
    if not usage and "prompt_tokens" in _object(_object(data.get("x_groq")).get("usage")):
        usage = data["x_groq"]["usage"]
    embeds = data.get("object") == "list" and bool(_object(usage))
    if embeds:  # There is no output, and some give only the total.
        total = _object(usage).get("total_tokens")
        usage = {"prompt_tokens": total, "completion_tokens": 0} | _object(usage)
    if "choices" not in data and "prompt_tokens" not in _object(usage):
        return None
    whole = embeds or any("message" in choice for choice in choices)
    reasons = [choice.get("finish_reason") for choice in choices]
    stopped = whole or any(reasons)
    deltas = [_object(choice["delta"]) for choice in choices if "delta" in choice]
    done = stopped or (bool(usage) and not any(_is_running(d, _object(usage)) for d in deltas))
    # A piece of a text completion differs from a whole one only by its null reason.
    is_text = not deltas and any({"text", "finish_reason"} <= choice.keys() for choice in choices)
    may_go_on = done and not stopped and (bool(deltas) or is_text)
    status: Status = "error" if "error" in reasons else "ok"
    return Chunk(
        dialects.OPENAI_COMPATIBLE,
        data.get("id"),
        data.get("model"),
        data.get("created"),
        usage,
        opens=whole,
        status=status if done else None,
        may_go_on=may_go_on,
        trails=(may_go_on and not is_text) or not choices,
        ends_key=may_go_on and is_text,
    )


def _openai_responses(data: Json) -> Chunk | None:
    usage = _object(data.get("usage"))
    is_image = "created" in data and "data" in data and "input_tokens" in usage
    is_transcription = usage.get("type") == "tokens"
    whole = data.get("object") in ("response", "response.compaction")
    whole = whole or is_image or is_transcription
    if not whole and not str(data.get("type")).startswith("response."):
        return None
    response = data if whole else _object(data.get("response"))
    return Chunk(
        dialects.OPENAI_RESPONSES,
        response.get("id"),
        response.get("model"),
        response.get("created_at") or response.get("created"),
        response.get("usage"),
        opens=whole or data["type"] == "response.created",
        status=_status(response) if response else None,
    )


def _anthropic(data: Json) -> Chunk | None:
    kind = data.get("type")
    if kind == "message_delta":
        closes = bool(_object(data.get("delta")).get("stop_reason"))
        usage = data.get("usage")
        return Chunk(dialects.ANTHROPIC, usage=usage, status="ok", trails=True, closes=closes)
    if kind == "message" and "usage" in data:
        labels = data.get("id"), data.get("model")
        return Chunk(dialects.ANTHROPIC, *labels, usage=data["usage"], opens=True, status="ok")
    if kind == "message_start":
        message = _object(data.get("message"))
        labels = message.get("id"), message.get("model")
        return Chunk(dialects.ANTHROPIC, *labels, usage=message.get("usage"), opens=True)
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
    if done and (stated := _camel(_object(data.get("usageMetadata")))):
        usage = stated | {"candidatesTokenCount": stated.get("candidatesTokenCount") or 0}
        for name in ("promptTokensDetails", "candidatesTokensDetails"):
            parts = list(map(_camel, _objects(stated.get(name))))
            usage[name] = _by_label(parts, "modality", "tokenCount")
    labels = data.get("responseId"), data.get("modelVersion"), data.get("createTime")
    status: Status | None = "ok" if done else None
    has_input = bool(usage and usage.get("promptTokenCount"))
    # With feedback, it is a prompt that was refused.
    trails = has_input and not candidates and data.get("promptFeedback") is None
    return Chunk(dialects.GEMINI, *labels, usage, status=status, trails=trails, ends_key=has_input)


def _gemini_interaction(data: Json) -> Chunk | None:
    event = str(data.get("event_type"))
    whole = data.get("object") == "interaction" or (
        "event_type" not in data and "total_input_tokens" in _object(data.get("usage"))
    )
    interaction = data if whole else _object(data.get("interaction"))
    if not whole and not (interaction and event.startswith("interaction.")):
        return None
    opens = event in ("interaction.created", "interaction.start")
    if usage := _object(interaction.get("usage")):
        usage = usage | {"total_output_tokens": usage.get("total_output_tokens") or 0}
        for name in ("input_tokens_by_modality", "output_tokens_by_modality"):
            usage[name] = _by_label(_objects(usage.get(name)), "modality", "tokens")
    return Chunk(
        dialects.GEMINI_INTERACTIONS,
        interaction.get("id"),
        interaction.get("model") or interaction.get("agent"),
        interaction.get("created"),
        usage or None,
        opens=whole or opens,
        status=None if opens else _status(interaction),
    )


_BEDROCK = "aws.bedrock"
_CONVERSE_EVENTS = {
    *("messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop")
}


def _bedrock_converse(data: Json) -> Chunk | None:
    whole = "stopReason" in data and "output" in data
    holder = data if whole else _object(data.get("metadata"))
    usage = _object(holder.get("usage"))
    if "inputTokens" not in usage:
        if not data.keys() & _CONVERSE_EVENTS:
            return None
        opens = "messageStart" in data
        return Chunk(dialects.BEDROCK_CONVERSE, opens=opens, trails=not opens, provider=_BEDROCK)
    by_lifetime = _by_label(_objects(usage.get("cacheDetails")), "ttl", "inputTokens")
    return Chunk(
        dialects.BEDROCK_CONVERSE,
        _object(data.get("ResponseMetadata")).get("RequestId")
        or _object(data.get("$metadata")).get("requestId"),
        usage=usage | {"cacheDetails": by_lifetime},
        opens=whole,
        status="ok",
        closes=not whole,
        provider=_BEDROCK,
    )


_INVOKE_ENDS = ("stop_reason", "completionReason", "results", "embedding")


def _bedrock_invoke(data: Json) -> Chunk | None:
    if not data.keys() & {"generation_token_count", "inputTextTokenCount"}:
        return None
    usage = dialects.BEDROCK_INVOKE.only_usage(data)
    if "embedding" in data:
        usage["totalOutputTextTokenCount"] = 0
    status: Status | None = "ok" if any(map(data.get, _INVOKE_ENDS)) else None
    return Chunk(dialects.BEDROCK_INVOKE, usage=usage, status=status, provider=_BEDROCK)


def _ollama(data: Json) -> Chunk | None:
    embeds = "embeddings" in data and "prompt_eval_count" in data
    if not embeds and not (type(data.get("done")) is bool and "model" in data):
        return None
    chunk = Chunk(
        dialects.OLLAMA, None, data.get("model"), data.get("created_at"), provider="ollama"
    )
    if embeds or data["done"]:
        # It leaves out a count of 0.
        chunk.usage = {"eval_count": 0} | dialects.OLLAMA.only_usage(data)
        chunk.status = "ok"
    return chunk


def _cohere(data: Json) -> Chunk | None:
    event = data.get("type") or data.get("event_type")
    if event in ("message-start", "stream-start"):
        name = data.get("id") or data.get("generation_id")
        return Chunk(dialects.COHERE, name, opens=True, provider="cohere")
    ends = event in ("message-end", "stream-end")
    body = _object(data.get("delta") or data.get("response")) if ends else data
    stated = _object(body.get("usage") or body.get("meta"))
    billed, used = _object(stated.get("billed_units")), _object(stated.get("tokens"))
    if not (ends or billed or used):
        return None
    # Cohere does not bill its own preamble, and its cache figure is a part of the unbilled count.
    if billed.get("input_tokens") is None:
        billed = used | {"cached_tokens": stated.get("cached_tokens")}
    name = body.get("generation_id") or body.get("id")
    return Chunk(
        dialects.COHERE,
        name,
        usage=billed | {"output_tokens": billed.get("output_tokens") or 0},
        opens=not ends,
        status="error" if body.get("finish_reason") == "ERROR" else "ok",
        closes=ends and not name,
        provider="cohere",
    )


_READERS: tuple[Callable[[Json], Chunk | None], ...] = (
    *(_openai_run, _openai_chat, _openai_responses, _anthropic, _gemini, _gemini_interaction),
    *(_bedrock_converse, _bedrock_invoke, _ollama, _cohere),
)
