"""OpenAI's chat completions, responses and assistants' runs, and the servers that imitate them."""

from buddyledger.model.records import Status
from buddyledger.usage.chunks import Chunk, Json, as_object, as_objects, read_status
from buddyledger.usage.dialect import (
    ACCEPTED,
    AUDIO_IN,
    AUDIO_OUT,
    HIT,
    INPUT,
    MISS,
    OUTPUT,
    READ,
    REASONING,
    REJECTED,
    TOTAL,
    WRITE,
    Dialect,
)
from buddyledger.usage.terms import Terms, read_tier

OUTPUT_DETAILS = {
    "reasoning_tokens": REASONING,
    "audio_tokens": AUDIO_OUT,
    "accepted_prediction_tokens": ACCEPTED,
    "rejected_prediction_tokens": REJECTED,
}
INPUT_DETAILS = {"cached_tokens": READ, "cache_write_tokens": WRITE, "audio_tokens": AUDIO_IN}
# Also DeepSeek and Tencent's backend, which add aliases to it.
OPENAI_CHAT = Dialect(
    {
        "prompt_tokens": INPUT,
        "completion_tokens": OUTPUT,
        "total_tokens": TOTAL,
        "prompt_cache_hit_tokens": HIT,
        "prompt_cache_miss_tokens": MISS,
        "cache_read_input_tokens": READ,
        "cached_tokens": READ,
        "prompt_cache_write_tokens": WRITE,
        "cache_creation_input_tokens": WRITE,
        "completion_thinking_tokens": REASONING,
    },
    {"prompt_tokens_details": INPUT_DETAILS, "completion_tokens_details": OUTPUT_DETAILS},
)
# What Mistral, Databricks, Together, Alibaba and LiteLLM add.
OPENAI_COMPATIBLE = OPENAI_CHAT.plus(
    {"num_cached_tokens": READ, "reasoning_tokens": REASONING},
    {
        "prompt_token_details": INPUT_DETAILS,
        "prompt_tokens_details": {
            "cache_creation_tokens": WRITE,
            "cache_creation_input_tokens": WRITE,
        },
    },
)
OPENAI_RESPONSES = Dialect(
    {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": TOTAL},
    {
        "input_tokens_details": INPUT_DETAILS,
        "output_tokens_details": OUTPUT_DETAILS,
        # Realtime and transcriptions.
        "input_token_details": INPUT_DETAILS,
        "output_token_details": OUTPUT_DETAILS,
    },
)


def read_run(data: Json) -> Chunk | None:
    """An Assistants run has the sum of its steps' usage, so only the run's is read."""
    if data.get("object") == "thread.run.step":
        return Chunk(OPENAI_COMPATIBLE, data.get("run_id"), opens=True)
    if data.get("object") != "thread.run":
        return None
    labels, usage = (data.get("id"), data.get("model"), data.get("created_at")), data.get("usage")
    return Chunk(OPENAI_COMPATIBLE, *labels, usage, opens=True, status=read_status(data))


_CONTENT = (
    *("content", "reasoning", "reasoning_content", "refusal", "audio"),
    *("tool_calls", "function_call"),
)


def _is_running(delta: Json, usage: Json) -> bool:
    """Whether a usage is a running count, as some servers put beside the role and each piece."""
    opens = delta.get("role") and usage.get("completion_tokens") in (None, 0, 1)
    return bool(opens or any(map(delta.get, _CONTENT)))


def read_chat(data: Json) -> Chunk | None:
    if data.get("type") == "chunk":  # The SDK's stream helper wraps each chunk.
        data = as_object(data.get("chunk"))
    choices = as_objects(data.get("choices"))
    # Moonshot puts a stream's usage in the choice, and Groq in an object of its own.
    usage = data.get("usage") or (choices[0].get("usage") if choices else None)
    if not usage and "prompt_tokens" in as_object(as_object(data.get("x_groq")).get("usage")):
        usage = data["x_groq"]["usage"]
    embeds = data.get("object") == "list" and bool(as_object(usage))
    if embeds:  # There is no output, and some give only the total.
        total = as_object(usage).get("total_tokens")
        usage = {"prompt_tokens": total, "completion_tokens": 0} | as_object(usage)
    if "choices" not in data and "prompt_tokens" not in as_object(usage):
        return None
    whole = embeds or any("message" in choice for choice in choices)
    reasons = [choice.get("finish_reason") for choice in choices]
    stopped = whole or any(reasons)
    deltas = [as_object(choice["delta"]) for choice in choices if "delta" in choice]
    done = stopped or (bool(usage) and not any(_is_running(d, as_object(usage)) for d in deltas))
    # A piece of a text completion differs from a whole one only by its null reason.
    is_text = not deltas and any({"text", "finish_reason"} <= choice.keys() for choice in choices)
    may_go_on = done and not stopped and (bool(deltas) or is_text)
    status: Status = "error" if "error" in reasons else "ok"
    return Chunk(
        OPENAI_COMPATIBLE,
        data.get("id"),
        data.get("model"),
        data.get("created"),
        usage,
        opens=whole,
        status=status if done else None,
        may_go_on=may_go_on,
        trails=(may_go_on and not is_text) or not choices,
        ends_key=may_go_on and is_text,
        terms=Terms(read_tier(data.get("service_tier"))),
    )


def read_response(data: Json) -> Chunk | None:
    usage = as_object(data.get("usage"))
    is_image = "created" in data and "data" in data and "input_tokens" in usage
    is_transcription = usage.get("type") == "tokens"
    whole = data.get("object") in ("response", "response.compaction")
    whole = whole or is_image or is_transcription
    if not whole and not str(data.get("type")).startswith("response."):
        return None
    response = data if whole else as_object(data.get("response"))
    return Chunk(
        OPENAI_RESPONSES,
        response.get("id"),
        response.get("model"),
        response.get("created_at") or response.get("created"),
        response.get("usage"),
        opens=whole or data["type"] == "response.created",
        status=read_status(response) if response else None,
        terms=Terms(read_tier(response.get("service_tier")), None, _searches(response)),
    )


def _searches(response: Json) -> int | None:
    """The billed searches. The same tool also opens pages and looks in them, which costs no fee."""
    searches = sum(
        item.get("type") == "web_search_call"
        and item.get("status") != "failed"
        and as_object(item.get("action")).get("type") in (None, "search")
        for item in as_objects(response.get("output"))
    )
    return searches or None
