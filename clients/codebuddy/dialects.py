"""Where CodeBuddy puts the counts that it restates. They are read strictly."""

from buddyledger.sdk import (
    ANTHROPIC_NAMES,
    INPUT,
    INPUT_DETAILS,
    MISS,
    OUTPUT,
    OUTPUT_DETAILS,
    READ,
    SPAN,
    TOTAL,
    WRITE,
    Dialect,
)

_CAMEL_CASE = {"inputTokens": INPUT, "outputTokens": OUTPUT, "totalTokens": TOTAL}
CLIENT_USAGE = Dialect(
    _CAMEL_CASE,
    {"inputTokensDetails": INPUT_DETAILS, "outputTokensDetails": OUTPUT_DETAILS},
)
# `message.usage` has Anthropic's names, but its input includes the cache.
CLIENT_MESSAGE = Dialect(ANTHROPIC_NAMES | {"total_tokens": TOTAL})
IDE_TURN = Dialect(
    _CAMEL_CASE | {"cacheTokens": READ, "cachedWriteTokens": WRITE, "cachedMissTokens": MISS}
)
CLIENT_SPAN = SPAN.plus({f"codebuddy.stage.{name}": n for name, n in _CAMEL_CASE.items()})
CLIENT_SPAN_WITH_CACHE = CLIENT_SPAN.plus(
    {
        "gen_ai.usage.cache_read_tokens": READ,
        "gen_ai.usage.cache_write_tokens": WRITE,
        "codebuddy.stage.cacheReadTokens": READ,
        "codebuddy.stage.cacheWriteTokens": WRITE,
    }
)
