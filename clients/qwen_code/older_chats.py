"""Chats of 2025: `tmp/<hash of the folder>/chats/session-*.json`, each one JSON document."""

import os
from typing import Any

import msgspec

from buddyledger.clients.qwen_code import paths
from buddyledger.sdk import (
    INPUT,
    OUTPUT,
    READ,
    REASONING,
    TOTAL,
    Dialect,
    Format,
    InvalidRecord,
    Names,
    NoState,
    Observation,
    Reading,
    decode,
    read_label,
    read_timestamp,
    read_tools,
    request_key,
    unknown_if_zero,
)

_MESSAGE_IDS = "qwen-code message"
_TOKENS = Dialect(
    {"input": INPUT, "output": OUTPUT, "cached": READ, "thoughts": REASONING, "total": TOTAL}
)


class _ToolCall(msgspec.Struct, gc=False):
    name: Any = None


class _Message(msgspec.Struct, rename="camel", gc=False):
    id: Any = None
    type: Any = None
    timestamp: Any = None
    model: Any = None
    tokens: dict[str, Any] | None = None
    tool_calls: list[_ToolCall] | None = None


class _Chat(msgspec.Struct, rename="camel"):
    session_id: Any = None
    messages: list[msgspec.Raw] = []


_CHAT, _MESSAGE = msgspec.json.Decoder(_Chat), msgspec.json.Decoder(_Message)


class _Reader:
    def __init__(self, reading: Reading, state: NoState) -> None:
        self._reading = reading
        self._turn_id: str | None = None  # The id of the last prompt.
        self._last_time: int | None = None

    def take(self, text: bytes) -> None:
        chat = decode(_CHAT, text)
        for number, raw in enumerate(chat.messages, 1):
            try:
                self._take_message(decode(_MESSAGE, raw), read_label(chat.session_id))
            except InvalidRecord as error:
                self._reading.skip(InvalidRecord(error.code, f"message {number}: {error}"))

    def _take_message(self, message: _Message, session: str | None) -> None:
        message_id = read_label(message.id)
        if message.type == "user":
            self._turn_id = message_id
        if message.type != "qwen" or not message.tokens:
            return
        if message_id is None:
            raise InvalidRecord("bad_id", "the message has no id, so its repeats cannot be told")
        counts, total, bad_detail = _TOKENS.read_leniently(message.tokens)
        if bad_detail:
            self._reading.skip(bad_detail)
        self._last_time, guessed = read_timestamp(message.timestamp, self._reading, self._last_time)
        call = Observation(
            "transcript",
            request_key(message_id, session or ""),
            self._last_time,
            unknown_if_zero(counts),
            total,
            request_id=message_id,
            product=paths.NAME,
            model=read_label(message.model),
            session_id=session,
            turn_id=self._turn_id,
            purpose="main",
            tools=read_tools(call.name for call in message.tool_calls or ()),
            id_kind=_MESSAGE_IDS,
            time_guessed=guessed,
        )
        self._reading.keep(call)


def _is_chat(name: str) -> bool:
    return name.startswith("session-") and name.endswith(".json")


def _wants(names: Names) -> bool:
    return len(names) == 3 and _is_chat(names[-1])


def _enters(names: Names) -> bool:
    return names[1:] in ((), ("chats",))


def _may_follow(target: str) -> bool:
    """Follow links only to chats and folders, because the root's credentials are JSON too."""
    return _is_chat(os.path.basename(target)) or os.path.isdir(target)


FORMAT = Format(
    name="transcript",
    source="transcript",
    noun="chat",
    kinds=(paths.ROOT.name,),
    folder="tmp",
    wants=_wants,
    layout="document",
    reader=_Reader,
    enters=_enters,
    may_follow=_may_follow,
)
