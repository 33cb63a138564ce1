"""Amazon Bedrock's Converse API, and the bodies of models that are invoked directly."""

from buddyledger.model.records import Status
from buddyledger.usage.chunks import Chunk, Json, as_object, as_objects, by_label
from buddyledger.usage.dialect import INPUT, OUTPUT, READ, TOTAL, WRITE, WRITE_1H, Dialect
from buddyledger.usage.terms import Terms, read_tier

# The names that end in Count are those of Nova's own bodies.
BEDROCK_CONVERSE = Dialect(
    {
        "inputTokens": INPUT,
        "outputTokens": OUTPUT,
        "totalTokens": TOTAL,
        "cacheReadInputTokens": READ,
        "cacheReadInputTokenCount": READ,
        "cacheWriteInputTokens": WRITE,
        "cacheWriteInputTokenCount": WRITE,
    },
    {"cacheDetails": {"1h": WRITE_1H}},
    outside_input=(READ, WRITE),
)
# Llama's and Titan's own bodies, which have no object for the usage.
BEDROCK_INVOKE = Dialect(
    {
        "prompt_token_count": INPUT,
        "generation_token_count": OUTPUT,
        "inputTextTokenCount": INPUT,
        "totalOutputTextTokenCount": OUTPUT,
    },
    {
        "amazon-bedrock-invocationMetrics": {"inputTokenCount": INPUT, "outputTokenCount": OUTPUT},
        "results": {"tokenCount": OUTPUT},
    },
)

_BEDROCK = "aws.bedrock"
_CONVERSE_EVENTS = {
    *("messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop")
}


def read_converse(data: Json) -> Chunk | None:
    whole = "stopReason" in data and "output" in data
    holder = data if whole else as_object(data.get("metadata"))
    usage = as_object(holder.get("usage"))
    if "inputTokens" not in usage:
        if not data.keys() & _CONVERSE_EVENTS:
            return None
        opens = "messageStart" in data
        return Chunk(BEDROCK_CONVERSE, opens=opens, trails=not opens, provider=_BEDROCK)
    by_lifetime = by_label(as_objects(usage.get("cacheDetails")), "ttl", "inputTokens")
    latency = as_object(holder.get("performanceConfig")).get("latency")
    return Chunk(
        BEDROCK_CONVERSE,
        as_object(data.get("ResponseMetadata")).get("RequestId")
        or as_object(data.get("$metadata")).get("requestId"),
        usage=usage | {"cacheDetails": by_lifetime},
        opens=whole,
        status="ok",
        closes=not whole,
        provider=_BEDROCK,
        terms=Terms(read_tier(as_object(holder.get("serviceTier")).get("type"), latency)),
    )


_INVOKE_ENDS = ("stop_reason", "completionReason", "results", "embedding")


def read_invoke(data: Json) -> Chunk | None:
    if not data.keys() & {"generation_token_count", "inputTextTokenCount"}:
        return None
    usage = BEDROCK_INVOKE.only_usage(data)
    if "embedding" in data:
        usage["totalOutputTextTokenCount"] = 0
    status: Status | None = "ok" if any(map(data.get, _INVOKE_ENDS)) else None
    return Chunk(BEDROCK_INVOKE, usage=usage, status=status, provider=_BEDROCK)
