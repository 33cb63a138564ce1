"""A call's usage, which an event and a row of the database state alike."""

from collections.abc import Mapping
from typing import Any

from buddyledger.clients.copilot.paths import NAME
from buddyledger.sdk import (
    INPUT,
    OUTPUT,
    READ,
    REASONING,
    WRITE,
    Dialect,
    Observation,
    Purpose,
    Reading,
    read_duration,
    read_label,
    read_timestamp,
    unknown_if_zero,
)

_COUNTS = Dialect(
    {
        "inputTokens": INPUT,
        "outputTokens": OUTPUT,
        "cacheReadTokens": READ,
        "cacheWriteTokens": WRITE,
        "reasoningTokens": REASONING,
    }
)
_PURPOSES: dict[str | None, Purpose] = {"compaction": "compaction", "sub-agent": "subagent"}


def purpose_of(initiator: object) -> Purpose:
    return _PURPOSES.get(read_label(initiator), "main")


def observe(
    key: str, usage: Mapping[str, Any], ended: object, reading: Reading, last_good: int | None
) -> Observation:
    """A call from a usage under an event's names. `ended` is the record's time, the call's end."""
    counts, _, bad_detail = _COUNTS.read_leniently(usage)
    if bad_detail:
        reading.skip(bad_detail)
    end, is_guessed = read_timestamp(ended, reading, last_good)
    found = Observation(
        "transcript",
        key,
        end,
        unknown_if_zero(counts),
        product=NAME,
        model=read_label(usage.get("model")),
        purpose=purpose_of(usage.get("initiator")),
        time_guessed=is_guessed,
    )
    if not is_guessed and (duration := read_duration(usage.get("duration"))) is not None:
        found.started_at, found.ended_at, found.status = end - duration, end, "ok"
        found.first_token_ms = read_duration(usage.get("timeToFirstTokenMs"))
    return found
