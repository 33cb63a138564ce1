"""Gemini's generated content, and its Interactions API."""

import re

from buddyledger.model.records import Status
from buddyledger.usage.chunks import Chunk, Json, as_object, as_objects, by_label, read_status
from buddyledger.usage.dialect import (
    AUDIO_IN,
    AUDIO_OUT,
    INPUT,
    OUTPUT,
    READ,
    REASONING,
    TOOL_INPUT,
    TOTAL,
    Dialect,
)
from buddyledger.usage.terms import Terms, read_tier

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


def _camel(data: Json) -> Json:
    """Google's SDK saves in snake case what its API sends in camel case."""
    return {re.sub("_(.)", lambda m: m[1].upper(), key): value for key, value in data.items()}


def read_content(data: Json) -> Chunk | None:
    if not data.keys() & {"usageMetadata", "usage_metadata", "candidates"}:
        return None
    data = _camel(data)
    candidates = list(map(_camel, as_objects(data.get("candidates"))))
    done = not candidates or any(candidate.get("finishReason") for candidate in candidates)
    usage = None
    # Earlier chunks hold running counts, which are not the call's.
    if done and (stated := _camel(as_object(data.get("usageMetadata")))):
        usage = stated | {"candidatesTokenCount": stated.get("candidatesTokenCount") or 0}
        for name in ("promptTokensDetails", "candidatesTokensDetails"):
            parts = list(map(_camel, as_objects(stated.get(name))))
            usage[name] = by_label(parts, "modality", "tokenCount")
    labels = data.get("responseId"), data.get("modelVersion"), data.get("createTime")
    status: Status | None = "ok" if done else None
    has_input = bool(usage and usage.get("promptTokenCount"))
    # With feedback, it is a prompt that was refused.
    trails = has_input and not candidates and data.get("promptFeedback") is None
    tier = usage and read_tier(usage.get("trafficType"), usage.get("serviceTier"))
    terms = Terms(tier or None, None, _searches(candidates, data.get("modelVersion")))
    return Chunk(
        GEMINI, *labels, usage, status=status, trails=trails, ends_key=has_input, terms=terms
    )


def _searches(candidates: list[Json], model: object) -> int | None:
    """The billed searches: each different query, but before Gemini 3 one for the whole prompt."""
    lists = (
        _camel(as_object(candidate.get("groundingMetadata"))).get("webSearchQueries")
        for candidate in candidates
    )
    queries = {str(query) for own in lists if isinstance(own, list) for query in own if query}
    return 1 if queries and re.search(r"gemini-[12]\.", str(model)) else len(queries) or None


def read_interaction(data: Json) -> Chunk | None:
    event = str(data.get("event_type"))
    whole = data.get("object") == "interaction" or (
        "event_type" not in data and "total_input_tokens" in as_object(data.get("usage"))
    )
    interaction = data if whole else as_object(data.get("interaction"))
    if not whole and not (interaction and event.startswith("interaction.")):
        return None
    opens = event in ("interaction.created", "interaction.start")
    if usage := as_object(interaction.get("usage")):
        usage = usage | {"total_output_tokens": usage.get("total_output_tokens") or 0}
        for name in ("input_tokens_by_modality", "output_tokens_by_modality"):
            usage[name] = by_label(as_objects(usage.get(name)), "modality", "tokens")
    return Chunk(
        GEMINI_INTERACTIONS,
        interaction.get("id"),
        interaction.get("model") or interaction.get("agent"),
        interaction.get("created"),
        usage or None,
        opens=whole or opens,
        status=None if opens else read_status(interaction),
        terms=Terms(read_tier(interaction.get("service_tier"))),
    )
