"""`session-store.db`, which has every call. Its other tables hold prompts, and are never read."""

from typing import Any

import msgspec

from buddyledger.clients.copilot import paths
from buddyledger.clients.copilot.usage import observe
from buddyledger.sdk import (
    Format,
    InvalidRecord,
    Names,
    NoState,
    Reading,
    Table,
    decode,
    enters_nothing,
    key_of,
    read_branch,
    read_label,
    read_workplace,
)

_OF_SESSION = "(SELECT s.{} FROM sessions AS s WHERE s.id = session_id)"
_USAGE = Table(
    "assistant_usage_events",
    {
        "session": "session_id",
        "agent": "agent_id",
        "time": "created_at",
        "cwd": _OF_SESSION.format("cwd"),
        "branch": _OF_SESSION.format("branch"),
        "model": "model",
        "initiator": "initiator",
        "inputTokens": "input_tokens",
        "outputTokens": "output_tokens",
        "cacheReadTokens": "cache_read_tokens",
        "cacheWriteTokens": "cache_write_tokens",
        "reasoningTokens": "reasoning_tokens",
        "duration": "duration_ms",
        "timeToFirstTokenMs": "time_to_first_token_ms",
    },
    identity="session_id, created_at",
    optional=True,  # Older versions keep only prompts here.
)
# The columns of a row's key. Its rowid is not one, since it may differ in a copy of the database.
_DISTINCTIVE = ("session", "agent", "time", "inputTokens", "outputTokens", "duration")
_ROW = msgspec.json.Decoder(dict[str, Any])


class _Reader:
    def __init__(self, reading: Reading, _: NoState) -> None:
        self._reading = reading

    def take(self, text: bytes) -> None:
        row = decode(_ROW, text)
        if not (session := read_label(row["session"])):
            raise InvalidRecord("bad_shape", "the row names no session")
        key = key_of(paths.NAME, *(row[name] for name in _DISTINCTIVE))
        found = observe(key, row, row["time"], self._reading, None)
        found.session_id, found.thread_id = session, read_label(row["agent"])
        found.folder, found.project = read_workplace(row["cwd"])
        found.branch = read_branch(row["branch"])
        self._reading.keep(found)


def _wants(names: Names) -> bool:
    return names == ("session-store.db",)


FORMAT = Format(
    name="usage row",
    source="transcript",
    noun="database",
    kinds=(paths.ROOT.name,),
    folder="",
    wants=_wants,
    layout="database",
    reader=_Reader,
    enters=enters_nothing,
    may_follow=paths.may_follow,
    all_sessions=True,
    tables=(_USAGE,),
)
