"""Where CodeBuddy puts the counts that it restates. They are read strictly."""

from buddyledger.usage import dialects
from buddyledger.usage.figures import INPUT, MISS, OUTPUT, READ, TOTAL, WRITE, Dialect

_CAMEL_CASE = {"inputTokens": INPUT, "outputTokens": OUTPUT, "totalTokens": TOTAL}
CLIENT_USAGE = Dialect(
    _CAMEL_CASE,
    {"inputTokensDetails": dialects.INPUT_DETAILS, "outputTokensDetails": dialects.OUTPUT_DETAILS},
)
# It has Anthropic's names, but an inclusive input.
CLIENT_MESSAGE = Dialect(dialects.ANTHROPIC_NAMES | {"total_tokens": TOTAL})
IDE_TURN = Dialect(
    _CAMEL_CASE | {"cacheTokens": READ, "cachedWriteTokens": WRITE, "cachedMissTokens": MISS}
)
SPAN = dialects.SPAN.plus({f"codebuddy.stage.{name}": n for name, n in _CAMEL_CASE.items()}, {})
