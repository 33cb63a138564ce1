"""A call's counts as the engine states them: the provider's own, and two restatements."""

from typing import Any

import msgspec

from buddyledger.clients.codebuddy.dialects import CLIENT_MESSAGE, CLIENT_USAGE
from buddyledger.sdk import OPENAI_CHAT, Counts, decode

_USAGE: msgspec.json.Decoder[dict[str, Any] | None] = msgspec.json.Decoder(dict[str, Any] | None)


def richest_usage(
    raw: dict[str, Any] | None, restated: msgspec.Raw, brief: msgspec.Raw
) -> tuple[Counts, int | None] | None:
    """The fullest of the up to three statements of a line's usage. They are never added."""
    if raw and ("prompt_tokens" in raw or "completion_tokens" in raw):
        return OPENAI_CHAT.read(raw)
    readings = [
        dialect.read(usage)
        for dialect, usage in (
            (CLIENT_USAGE, raw),
            (CLIENT_USAGE, decode(_USAGE, restated) if restated else None),
            (CLIENT_MESSAGE, decode(_USAGE, brief) if brief else None),
        )
        if usage
    ]
    if not readings:
        return None
    counts, total = max(
        readings, key=lambda r: (bool(r[0].total_tokens), bool(r[0].cache_read_tokens))
    )
    return without_false_zero(counts), total


def without_false_zero(counts: Counts) -> Counts:
    """Make a cache read of 0 unknown: the client restates as 0 one that it did not understand."""
    if counts.cache_read_tokens == 0:
        return msgspec.structs.replace(counts, cache_read_tokens=None)
    return counts
