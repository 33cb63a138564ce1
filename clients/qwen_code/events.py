"""A model call as the client's event states it. Its chats and its log records hold the same one."""

from collections.abc import Mapping

from buddyledger.clients.qwen_code.paths import NAME
from buddyledger.sdk import (
    GLOBAL_ID_LENGTH,
    INPUT,
    OUTPUT,
    READ,
    REASONING,
    RESPONSE_IDS,
    TOTAL,
    BadDetail,
    Dialect,
    InvalidRecord,
    Observation,
    Purpose,
    Reading,
    Source,
    key_of,
    read_duration,
    read_iso_time,
    read_label,
    read_timestamp,
    read_usage,
    request_key,
)

RESPONSE, ERROR = "qwen-code.api_response", "qwen-code.api_error"
_BACKGROUND_PROMPTS = ("forked_query", "prompt_suggestion", "speculation", "side-query:")
# In a key, these take the place of a bad time. The file's time may change between two readings.
_INSTEAD_OF_TIME = ("duration_ms", "input_token_count", "output_token_count")

# Gemini's names with OpenAI's meanings. A total shows where a provider's output lacks the thoughts.
_COUNTS = Dialect(
    {
        "input_token_count": INPUT,
        "output_token_count": OUTPUT,
        "cached_content_token_count": READ,
        "thoughts_token_count": REASONING,
        "total_token_count": TOTAL,
    }
)


def read_event(
    source: Source, event: Mapping[str, object], session: str | None, at: int, own_key: str
) -> tuple[Observation, BadDetail | None]:
    """An event's call. Its key is `own_key` if the provider gave no id, or a short one."""
    counts, total, bad_detail = read_usage(event, _COUNTS)
    response_id = read_label(event.get("response_id")) or ""
    is_global = len(response_id) >= GLOBAL_ID_LENGTH
    prompt_id = read_label(event.get("prompt_id")) or ""
    agent = read_label(event.get("subagent_name"))
    purpose, subagent = _purpose(agent, prompt_id), subagent_of(prompt_id)
    duration = read_duration(event.get("duration_ms"))
    observation = Observation(
        source,
        request_key(response_id, "") if is_global else own_key,
        at,
        counts,
        total,
        request_id=response_id or None,
        product=NAME,
        model=read_label(event.get("model")),
        session_id=session,
        agent=agent,
        purpose=purpose,
        started_at=None if duration is None else at - duration,
        ended_at=None if duration is None else at,
        first_token_ms=read_duration(event.get("ttft_ms")),
        status="error" if event.get("event.name") == ERROR else "ok",
        id_kind=RESPONSE_IDS if is_global else None,
    )
    if purpose == "main":
        observation.turn_id = prompt_id or None
    elif purpose == "subagent":
        observation.thread_id = read_label(event.get("subagent_id")) or subagent
        observation.turn_id = observation.thread_id
    return observation, bad_detail


def good_time(stated: object) -> int | None:
    try:
        return read_iso_time(stated, "timestamp")
    except InvalidRecord:
        return None


def read_file_event(
    event: Mapping[str, object],
    reading: Reading,
    *,
    session: str | None,
    line_id: tuple[object, ...],
    at: int | None,
    last_good: int | None,
) -> Observation:
    """The call of an event in a file. If its time is bad, `at` is None and it has no interval."""
    own_key = key_of(*line_id, at or [event.get(name) for name in _INSTEAD_OF_TIME])
    observed_at = at or read_timestamp(None, reading, last_good)[0]
    call, bad_detail = read_event("transcript", event, session, observed_at, own_key)
    if bad_detail:
        reading.skip(bad_detail)
    if at is None:
        call.started_at, call.ended_at, call.time_guessed = None, None, True
    return call


def subagent_of(prompt_id: str) -> str | None:
    """The subagent in `<session>#<subagent>#<round>`, or None for `<session>########<turn>`."""
    return prompt_id.partition("#")[2].rpartition("#")[0].strip("#") or None


def _purpose(agent: str | None, prompt_id: str) -> Purpose:
    # The client's own agents, which extract memories and skills, have such names.
    if prompt_id.startswith(_BACKGROUND_PROMPTS) or (agent or "").startswith("managed-"):
        return "background"
    if prompt_id.startswith("compress-"):
        return "compaction"
    return "subagent" if agent else "main"
