"""`session-state/<session>/events.jsonl`, which adds the calls' ids and tools.

`session.shutdown` is not read: its totals include what was resumed or forked, and omit compactions.
"""

from typing import Any

import msgspec

from buddyledger.clients.copilot import paths
from buddyledger.clients.copilot.usage import observe
from buddyledger.sdk import (
    GLOBAL_ID_LENGTH,
    MAX_TOOLS,
    RESPONSE_IDS,
    Format,
    InvalidRecord,
    Names,
    Reading,
    decode,
    key_of,
    read_branch,
    read_iso_time,
    read_label,
    read_tools,
    read_workplace,
    request_key,
)


class _Event(msgspec.Struct, rename="camel"):
    type: Any = None
    id: Any = None
    timestamp: Any = None
    agent_id: Any = None
    data: msgspec.Raw = msgspec.Raw(b"{}")  # Decoded only for the types below.


class _Context(msgspec.Struct):
    cwd: Any = None
    branch: Any = None


class _Opening(msgspec.Struct, rename="camel"):
    start_time: Any = None
    context: _Context = msgspec.field(default_factory=_Context)


class _Billed(msgspec.Struct, rename="camel"):
    """A compaction's summary is skipped by the decoder."""

    usage: dict[str, Any] | None = None
    compaction_tokens_used: dict[str, Any] | None = None


class _State(msgspec.Struct):
    began: int = 0
    folder: str | None = None
    branch: str | None = None
    last_time: int | None = None


_EVENT, _OPENING, _BILLED = map(msgspec.json.Decoder, (_Event, _Opening, _Billed))


class _Reader:
    def __init__(self, reading: Reading, state: _State) -> None:
        self._reading, self._state, self._session = reading, state, reading.names[0]

    def take(self, text: bytes) -> None:
        event = decode(_EVENT, text)
        if event.type in ("session.start", "session.resume"):
            self._open(decode(_OPENING, event.data))
        elif event.type in ("session.usage_record", "session.compaction_complete"):
            billed = decode(_BILLED, event.data)
            if billed.usage:
                self._keep(event, billed.usage)
            elif "inputTokens" in (used := billed.compaction_tokens_used or {}):
                self._keep(event, used | {"initiator": "compaction"})

    def _open(self, opening: _Opening) -> None:
        state, context = self._state, opening.context
        state.folder = read_workplace(context.cwd, state.folder).folder or state.folder
        state.branch = read_branch(context.branch)
        if opening.start_time:
            state.began = read_iso_time(opening.start_time, "startTime")

    def _keep(self, event: _Event, usage: dict[str, Any]) -> None:
        state, response_id = self._state, read_label(usage.get("apiCallId"))
        if response_id and len(response_id) >= GLOBAL_ID_LENGTH:
            key, id_kind = request_key(response_id, ""), RESPONSE_IDS
        elif read_label(event.id):
            key, id_kind = key_of(paths.NAME, event.id), None
        else:
            raise InvalidRecord("bad_shape", "the event has no id")
        found = observe(key, usage, event.timestamp, self._reading, state.last_time)
        found.request_id, found.id_kind = response_id, id_kind
        # A fork begins with copies of its parent's events, under their own ids and times.
        if found.observed_at < state.began:
            found.copied_into = self._session
        else:
            found.session_id, found.branch = self._session, state.branch
        found.thread_id, found.tools = read_label(event.agent_id), _tools(usage.get("toolCounts"))
        found.folder, found.project = read_workplace(state.folder)
        state.last_time = state.last_time if found.time_guessed else found.observed_at
        self._reading.keep(found)


def _tools(counts: object) -> str | None:
    named = counts.items() if isinstance(counts, dict) else ()
    return read_tools(name for name, n in named if type(n) is int for _ in range(min(n, MAX_TOOLS)))


def _wants(names: Names) -> bool:
    return names[1:] == ("events.jsonl",)


def _enters(names: Names) -> bool:
    return len(names) == 1


def _session_of(path: str, names: Names) -> str:
    return names[0]


FORMAT = Format(
    name="event",
    source="transcript",
    noun="session",
    kinds=(paths.ROOT.name,),
    folder="session-state",
    wants=_wants,
    layout="lines",
    reader=_Reader,
    state=_State,
    enters=_enters,
    may_follow=paths.may_follow,
    session=_session_of,
)
