"""Where each provider puts its counts. docs/sources.md says how each table is known."""

from collections.abc import Mapping
from typing import Any

from buddyledger.usage.counts import MAX_COUNT, Counts, check_counts, read_count
from buddyledger.usage.errors import InvalidRecord

# The fields of Counts in order, then figures that only serve to derive or check them.
INPUT, OUTPUT, READ, WRITE, WRITE_1H, AUDIO_IN, REASONING, AUDIO_OUT, ACCEPTED, REJECTED = range(10)
TOTAL, HIT, MISS, TOOL_INPUT = range(10, 14)


class Dialect:
    """Names and the figures they hold. `nested` does the same for objects inside the usage."""

    def __init__(
        self,
        names: dict[str, int],
        nested: dict[str, dict[str, int]] | None = None,
        *,
        outside_input: tuple[int, ...] = (),
        outside_output: tuple[int, ...] = (),
    ) -> None:
        self._places = [(key, list(inner.items())) for key, inner in (nested or {}).items()]
        self._places.append(("", list(names.items())))
        self._outside = [(INPUT, part) for part in outside_input]
        self._outside += [(OUTPUT, part) for part in outside_output]

    def read(self, usage: Mapping[str, Any]) -> tuple[Counts, int | None]:
        """The validated counts, and the total as the source gave it."""
        figures: list[Any] = [None] * (TOOL_INPUT + 1)
        for key, names in self._places:
            holder = usage.get(key) if key else usage
            if type(holder) is list and holder:
                holder = holder[0]
            if type(holder) is not dict:
                continue
            for name, figure in names:
                value = holder.get(name)
                if value is not None:
                    if type(value) is not int or not 0 <= value <= MAX_COUNT:
                        value = read_count(value, name)
                    # Unused aliases are present as 0, so the first positive one stands.
                    if not figures[figure]:
                        figures[figure] = value
        for whole, part in self._outside:
            if figures[whole] is not None and figures[part]:
                figures[whole] = read_count(figures[whole] + figures[part], "a total")
        if figures[TOTAL] and figures[REASONING] and None not in figures[:READ]:
            _apply_reasoning_outside_the_output(figures)
        if figures[HIT] is not None or figures[MISS]:
            _apply_hit_and_miss(figures)
        counts = Counts(*figures[:TOTAL])
        check_counts(counts, figures[TOTAL])
        return counts, figures[TOTAL]


def _apply_reasoning_outside_the_output(figures: list[Any]) -> None:
    """Some gateways count it beside the completion, which their own total gives away."""
    if figures[TOTAL] - figures[INPUT] - figures[OUTPUT] == figures[REASONING]:
        figures[OUTPUT] += figures[REASONING]


def _apply_hit_and_miss(figures: list[Any]) -> None:
    given, hit, miss, written = figures[INPUT], figures[HIT], figures[MISS], figures[WRITE] or 0
    if hit is not None and not figures[READ]:
        figures[READ] = hit
    if given is None or not miss:
        return
    if figures[READ] is None:
        figures[READ] = max(given - miss - written, 0)
    # Backends differ on whether a miss includes the writes.
    if given - miss not in (figures[READ], figures[READ] + written, hit):
        raise InvalidRecord("contradiction", "cache hits and misses do not add up to the input")


_OUTPUT_DETAILS = {
    "reasoning_tokens": REASONING,
    "audio_tokens": AUDIO_OUT,
    "accepted_prediction_tokens": ACCEPTED,
    "rejected_prediction_tokens": REJECTED,
}
_INPUT_DETAILS = {"cached_tokens": READ, "cache_write_tokens": WRITE, "audio_tokens": AUDIO_IN}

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
    {"prompt_tokens_details": _INPUT_DETAILS, "completion_tokens_details": _OUTPUT_DETAILS},
)
OPENAI_RESPONSES = Dialect(
    {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": TOTAL},
    {"input_tokens_details": _INPUT_DETAILS, "output_tokens_details": _OUTPUT_DETAILS},
)
_ANTHROPIC_NAMES = {
    "input_tokens": INPUT,
    "output_tokens": OUTPUT,
    "cache_read_input_tokens": READ,
    "cache_creation_input_tokens": WRITE,
}
ANTHROPIC = Dialect(
    _ANTHROPIC_NAMES,
    {
        "cache_creation": {"ephemeral_1h_input_tokens": WRITE_1H},
        "output_tokens_details": {"thinking_tokens": REASONING},
    },
    outside_input=(READ, WRITE),
)
GEMINI = Dialect(
    {
        "promptTokenCount": INPUT,
        "candidatesTokenCount": OUTPUT,
        "totalTokenCount": TOTAL,
        "cachedContentTokenCount": READ,
        "toolUsePromptTokenCount": TOOL_INPUT,
        "thoughtsTokenCount": REASONING,
    },
    {"promptTokensDetails": {"AUDIO": AUDIO_IN}, "candidatesTokensDetails": {"AUDIO": AUDIO_OUT}},
    outside_input=(TOOL_INPUT,),
    outside_output=(REASONING,),
)

# The client's own two restatements. The second has Anthropic's names but an inclusive input.
CLIENT_USAGE = Dialect(
    {"inputTokens": INPUT, "outputTokens": OUTPUT, "totalTokens": TOTAL},
    {"inputTokensDetails": _INPUT_DETAILS, "outputTokensDetails": _OUTPUT_DETAILS},
)
CLIENT_MESSAGE = Dialect(_ANTHROPIC_NAMES | {"total_tokens": TOTAL})
IDE_TURN = Dialect(
    {
        "inputTokens": INPUT,
        "outputTokens": OUTPUT,
        "totalTokens": TOTAL,
        "cacheTokens": READ,
        "cachedWriteTokens": WRITE,
        "cachedMissTokens": MISS,
    }
)

# Attributes of spans and events: OpenTelemetry's names, old and new, OpenInference's, the client's.
SPAN_COUNTS = {
    "gen_ai.usage.input_tokens": INPUT,
    "gen_ai.usage.prompt_tokens": INPUT,
    "llm.token_count.prompt": INPUT,
    "llm.usage.prompt_tokens": INPUT,
    "codebuddy.stage.inputTokens": INPUT,
    "gen_ai.usage.output_tokens": OUTPUT,
    "gen_ai.usage.completion_tokens": OUTPUT,
    "llm.token_count.completion": OUTPUT,
    "llm.usage.completion_tokens": OUTPUT,
    "codebuddy.stage.outputTokens": OUTPUT,
    "gen_ai.usage.total_tokens": TOTAL,
    "llm.token_count.total": TOTAL,
    "llm.usage.total_tokens": TOTAL,
    "codebuddy.stage.totalTokens": TOTAL,
    "gen_ai.usage.cache_read.input_tokens": READ,
    "gen_ai.usage.cache_read_input_tokens": READ,
    "llm.token_count.prompt_details.cache_read": READ,
    "gen_ai.usage.cache_write.input_tokens": WRITE,
    "gen_ai.usage.cache_write_input_tokens": WRITE,
    "gen_ai.usage.cache_creation.input_tokens": WRITE,
    "gen_ai.usage.cache_creation_input_tokens": WRITE,
    "llm.token_count.prompt_details.cache_write": WRITE,
    "llm.token_count.prompt_details.audio": AUDIO_IN,
    "gen_ai.usage.reasoning.output_tokens": REASONING,
    "gen_ai.usage.reasoning_output_tokens": REASONING,
    "gen_ai.usage.reasoning_tokens": REASONING,
    "llm.token_count.completion_details.reasoning": REASONING,
    "llm.token_count.completion_details.audio": AUDIO_OUT,
}
SPAN = Dialect(SPAN_COUNTS)
