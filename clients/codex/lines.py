"""The fields of a rollout's lines that are read. The decoder skips all content."""

from contextlib import suppress
from typing import Any

import msgspec

from buddyledger.sdk import (
    INPUT,
    OUTPUT,
    READ,
    REASONING,
    TOTAL,
    WRITE,
    Dialect,
    InvalidRecord,
    decode,
)

USAGE = Dialect(
    {
        "input_tokens": INPUT,
        "output_tokens": OUTPUT,
        "cached_input_tokens": READ,
        "cache_write_input_tokens": WRITE,
        "reasoning_output_tokens": REASONING,
        "total_tokens": TOTAL,
    }
)


class Payload(msgspec.Struct, gc=False):
    """The payloads of every type of line in one struct, so that a line is decoded only once."""

    type: Any = None
    # session_meta
    id: Any = None
    session_id: Any = None
    parent_thread_id: Any = None
    forked_from_id: Any = None
    history_base: Any = None
    cli_version: Any = None
    originator: Any = None
    model_provider: Any = None
    source: Any = None
    git: Any = None
    # thread_settings_applied
    thread_settings: Any = None
    # turn_context and task_started
    turn_id: Any = None
    root_turn_id: Any = None
    cwd: Any = None
    model: Any = None
    # response_item and item_completed
    role: Any = None
    name: Any = None
    action: msgspec.Raw = msgspec.Raw()
    item: msgspec.Raw = msgspec.Raw()
    started_at_ms: Any = None
    # token_usage_record, token_count and raw_response_completed
    thread_id: Any = None
    response_id: Any = None
    usage: Any = None
    turn_token_usage: Any = None
    info: Any = None
    rate_limits: msgspec.Raw = msgspec.Raw()
    token_usage: Any = None
    guardian: Any = None
    # compacted
    compaction_response_id: Any = None
    message: msgspec.Raw = msgspec.Raw()


class Line(msgspec.Struct, gc=False):
    timestamp: Any = None
    type: Any = None
    payload: Payload | None = None


class _Item(msgspec.Struct, gc=False):
    type: Any = None


LINE = msgspec.json.Decoder(Line)
_ITEM: msgspec.json.Decoder[_Item | None] = msgspec.json.Decoder(_Item | None)


def type_of(item: msgspec.Raw) -> object:
    """The `type` of an object whose other members are content."""
    with suppress(InvalidRecord):
        if item and (found := decode(_ITEM, item)):
            return found.type
    return None


def member(holder: object, name: str) -> Any:
    return holder.get(name) if type(holder) is dict else None
