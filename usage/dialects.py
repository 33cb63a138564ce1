"""Where each provider puts its counts. docs/sources.md says how each table is known."""

from buddyledger.usage.figures import (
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
    TOOL_INPUT,
    TOTAL,
    WRITE,
    WRITE_1H,
    Dialect,
)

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
ANTHROPIC_NAMES = {
    "input_tokens": INPUT,
    "output_tokens": OUTPUT,
    "cache_read_input_tokens": READ,
    "cache_creation_input_tokens": WRITE,
}
ANTHROPIC = Dialect(
    ANTHROPIC_NAMES,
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
        "responseTokenCount": OUTPUT,
        "totalTokenCount": TOTAL,
        "cachedContentTokenCount": READ,
        "toolUsePromptTokenCount": TOOL_INPUT,
        "thoughtsTokenCount": REASONING,
    },
    {"promptTokensDetails": {"AUDIO": AUDIO_IN}, "candidatesTokensDetails": {"AUDIO": AUDIO_OUT}},
    outside_input=(TOOL_INPUT,),
    outside_output=(REASONING,),
)
GEMINI_INTERACTIONS = Dialect(
    {
        "total_input_tokens": INPUT,
        "total_output_tokens": OUTPUT,
        "total_tokens": TOTAL,
        "total_cached_tokens": READ,
        "total_tool_use_tokens": TOOL_INPUT,
        "total_thought_tokens": REASONING,
        "total_reasoning_tokens": REASONING,
    },
    {
        "input_tokens_by_modality": {"audio": AUDIO_IN},
        "output_tokens_by_modality": {"audio": AUDIO_OUT},
    },
    outside_input=(TOOL_INPUT,),
    outside_output=(REASONING,),
)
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
OLLAMA = Dialect({"prompt_eval_count": INPUT, "eval_count": OUTPUT})
COHERE = Dialect({"input_tokens": INPUT, "output_tokens": OUTPUT, "cached_tokens": READ})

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
