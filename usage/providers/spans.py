"""The names under which instrumentations put a provider's counts on a span."""

from buddyledger.usage.dialect import (
    AUDIO_IN,
    AUDIO_OUT,
    INPUT,
    OUTPUT,
    READ,
    REASONING,
    TOTAL,
    WRITE,
    Dialect,
)

# Attributes of spans: OpenTelemetry's names, old and new, and OpenInference's.
SPAN = Dialect(
    {
        "gen_ai.usage.input_tokens": INPUT,
        "gen_ai.usage.prompt_tokens": INPUT,
        "llm.token_count.prompt": INPUT,
        "llm.usage.prompt_tokens": INPUT,
        "gen_ai.usage.output_tokens": OUTPUT,
        "gen_ai.usage.completion_tokens": OUTPUT,
        "llm.token_count.completion": OUTPUT,
        "llm.usage.completion_tokens": OUTPUT,
        "gen_ai.usage.total_tokens": TOTAL,
        "llm.token_count.total": TOTAL,
        "llm.usage.total_tokens": TOTAL,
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
        "gen_ai.usage.audio.input_tokens": AUDIO_IN,
        "gen_ai.usage.audio.output_tokens": AUDIO_OUT,
        # Vercel's AI SDK.
        "ai.usage.inputTokens": INPUT,
        "ai.usage.promptTokens": INPUT,
        "ai.usage.tokens": INPUT,
        "ai.usage.outputTokens": OUTPUT,
        "ai.usage.completionTokens": OUTPUT,
        "ai.usage.totalTokens": TOTAL,
        "ai.usage.inputTokenDetails.cacheReadTokens": READ,
        "ai.usage.cachedInputTokens": READ,
        "ai.usage.inputTokenDetails.cacheWriteTokens": WRITE,
        "ai.usage.outputTokenDetails.reasoningTokens": REASONING,
        "ai.usage.reasoningTokens": REASONING,
    }
)
