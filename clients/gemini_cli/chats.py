"""Chats: `tmp/<project>/chats/session-*.jsonl`, the older `.json`, and subagents' one level down.

Edits (`$set`, `$patch`, `$rewindTo`) are not replayed: a message that they remove was still billed.
"""

import os
from contextlib import suppress
from typing import Any

import msgspec

from buddyledger.clients.gemini_cli import paths
from buddyledger.clients.gemini_cli.usage import MESSAGE, MESSAGE_IDS
from buddyledger.sdk import (
    Format,
    InvalidRecord,
    Names,
    Observation,
    Reading,
    decode,
    read_iso_time,
    read_label,
    read_timestamp,
    read_tools,
    read_workplace,
    request_key,
    unknown_if_zero,
)


class _ToolCall(msgspec.Struct, gc=False):
    name: Any = None


class _Part(msgspec.Struct, rename="camel", gc=False):
    function_response: msgspec.Raw = msgspec.Raw()


class _Record(msgspec.Struct, rename="camel", gc=False):
    """A message, the first line, or the older format's whole document."""

    session_id: Any = None
    start_time: Any = None
    kind: Any = None
    messages: list[msgspec.Raw] = []
    id: Any = None
    type: Any = None
    timestamp: Any = None
    model: Any = None
    tokens: dict[str, Any] | None = None
    tool_calls: list[_ToolCall] | None = None
    content: msgspec.Raw = msgspec.Raw()


class _State(msgspec.Struct, omit_defaults=True):
    session_id: str | None = None
    started_at: int = 0
    is_subagent: bool = False
    folder: str | None = None
    turn_id: str | None = None  # The id of the last prompt.
    last_time: int | None = None


_RECORD = msgspec.json.Decoder(_Record)
_PARTS = msgspec.json.Decoder(list[_Part | str])


def _enters(names: Names) -> bool:
    return len(names) == 1 or (len(names) <= 3 and names[1] == "chats")


def _wants_lines(names: Names) -> bool:
    return len(names) >= 3 and names[-1].endswith(".jsonl")


def _wants_document(names: Names) -> bool:
    return len(names) >= 3 and names[-1].startswith("session-") and names[-1].endswith(".json")


def _may_follow(target: str) -> bool:
    """Follow no link to a JSON document but a chat, because the root's credentials are JSON too."""
    name = os.path.basename(target)
    return not name.endswith(".json") or name.startswith("session-")


class _Reader:
    def __init__(self, reading: Reading, state: _State) -> None:
        self._reading, self._state = reading, state
        self._parent = reading.names[2] if len(reading.names) > 3 else None
        state.folder = state.folder or paths.working_folder(reading.root.path, reading.names[0])

    def take(self, text: bytes) -> None:
        record = decode(_RECORD, text)
        if self._reading.line is None:  # Nothing carries over to the next version of a document.
            self._state = _State(folder=self._state.folder)
        if record.session_id and not record.type:
            self._begin(record)
        self._take_message(record)
        for number, raw in enumerate(record.messages, 1):
            try:
                self._take_message(decode(_RECORD, raw))
            except InvalidRecord as error:
                self._reading.skip(InvalidRecord(error.code, f"message {number}: {error}"))

    def _begin(self, header: _Record) -> None:
        state = self._state
        state.session_id = read_label(header.session_id)
        state.is_subagent = header.kind == "subagent"
        with suppress(InvalidRecord):
            state.started_at = state.last_time = read_iso_time(header.start_time, "startTime")

    def _take_message(self, message: _Record) -> None:
        if message.type == "user" and not _is_tool_result(message.content):
            self._state.turn_id = read_label(message.id)
        elif message.type == "gemini" and message.tokens:
            self._reading.keep(self._observe(message, message.tokens))

    def _observe(self, message: _Record, tokens: dict[str, Any]) -> Observation:
        state, message_id = self._state, read_label(message.id)
        if message_id is None:
            raise InvalidRecord("bad_id", "the message has no id, so its repeats cannot be told")
        counts, total, bad_detail = MESSAGE.read_leniently(tokens)
        if bad_detail:
            self._reading.skip(bad_detail)
        at, guessed = read_timestamp(message.timestamp, self._reading, state.last_time)
        state.last_time, own = at, state.session_id
        # A session made from another's file begins with its messages, and does not say whose.
        is_copy = at < state.started_at and not self._parent
        folder, project = read_workplace(state.folder)
        return Observation(
            "transcript",
            request_key(message_id, own or ""),
            at,
            unknown_if_zero(counts),
            total,
            request_id=message_id,
            product=paths.NAME,
            model=read_label(message.model),
            session_id=None if is_copy else self._parent or own,
            thread_id=own if self._parent else None,
            copied_into=own if is_copy else None,
            turn_id=state.turn_id,
            purpose="subagent" if self._parent or state.is_subagent else "main",
            project=project,
            folder=folder,
            tools=read_tools(call.name for call in message.tool_calls or ()),
            id_kind=MESSAGE_IDS,
            time_guessed=guessed,
        )


def _is_tool_result(content: msgspec.Raw) -> bool:
    """Whether a user's message only returns tools' results, and so begins no new turn."""
    try:
        parts = decode(_PARTS, content)
    except InvalidRecord:
        return False  # Plain text.
    return any(isinstance(part, _Part) and part.function_response for part in parts)


_LINES = Format(
    name="transcript",
    source="transcript",
    noun="chat",
    kinds=(paths.ROOT.name,),
    folder="tmp",
    wants=_wants_lines,
    layout="lines",
    reader=_Reader,
    state=_State,
    enters=_enters,
    may_follow=_may_follow,
)
FORMATS = _LINES, _LINES._replace(wants=_wants_document, layout="document")
