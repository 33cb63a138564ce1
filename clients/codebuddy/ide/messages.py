"""A turn's message files. They give its model, its subagents, and a start that the index lacks."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from buddyledger.clients.codebuddy.ide.layout import may_follow
from buddyledger.sdk import InvalidRecord, decode, read_iso_time, read_label, read_time, stamp_of

MAX_MODEL_FILES = 16
MAX_TURN_FILES = 4096
MAX_FILE_BYTES = 16 * 2**20
MAX_TURN_BYTES = 256 * 2**20
_PLAIN_NAME = re.compile(r"[\w-]{1,128}")
_SUBAGENT_WORDS = (b"task_tool_result", b"inputTokens", b"subagent_name")


class Subagent(NamedTuple):
    position: int  # Of its message in the turn.
    tool_call_id: str | None
    name: str | None
    model: str | None
    usage: object


class _File(msgspec.Struct, rename="camel"):
    message: msgspec.Raw = msgspec.Raw()
    extra: Any = None
    created_at: Any = None


class _Message(NamedTuple):
    """What is needed of one file, so that its text need not stay in memory."""

    model: str | None = None
    created_at: int | None = None
    names: Mapping[str | None, str | None] = {}  # Of the subagents that it starts, by tool call.
    results: tuple[tuple[str | None, object], ...] = ()  # A tool call, and its subagent's usage.


_FILE = msgspec.json.Decoder(_File)
_ANY = msgspec.json.Decoder()


def stamp_of_message(folder: str, message_id: str) -> str:
    try:
        return stamp_of(os.lstat(os.path.join(folder, f"{message_id}.json")))
    except OSError:
        return ""


class Messages:
    """One turn's message files. Each is opened only when it is needed, and at most once."""

    def __init__(self, folder: str, ids: list[Any], roles: Mapping[str, object]) -> None:
        self._folder, self._roles = folder, roles
        self._ids = [i for i in ids if isinstance(i, str) and _PLAIN_NAME.fullmatch(i)]
        if not may_follow(os.path.realpath(folder)):
            self._ids = []
        self._read: dict[str, _Message] = {}
        self._bytes_left = MAX_TURN_BYTES
        self.awaited: dict[str, str] = {}  # The stamps of files that could not be read.
        self.problems: list[InvalidRecord] = []

    def model(self) -> str | None:
        """The model of the last message that names one."""
        models = (self._message(i).model for i in reversed(self._ids[-MAX_MODEL_FILES:]))
        return next(filter(None, models), None)

    def start(self) -> int | None:
        times = (self._message(i).created_at for i in self._ids[:MAX_MODEL_FILES])
        return next(filter(None, times), None)

    def subagents(self) -> Iterator[Subagent]:
        caller = None
        for position, message_id in enumerate(self._ids):
            if self._roles.get(message_id) == "assistant":
                caller = message_id
            elif self._may_be_tool(message_id):
                message = self._message(message_id)
                for call_id, usage in message.results:
                    name = self._message(caller).names.get(call_id) if caller else None
                    yield Subagent(position, call_id, name, message.model, usage)
                caller = message_id if message.names else caller

    def _may_be_tool(self, message_id: str) -> bool:
        return self._roles.get(message_id) not in ("user", "assistant")

    def _message(self, message_id: str) -> _Message:
        if message_id not in self._read:
            stamp, problem = stamp_of_message(self._folder, message_id), None
            try:
                self._read[message_id] = self._load(message_id)
                return self._read[message_id]
            except FileNotFoundError:
                pass
            except OSError as error:
                problem = InvalidRecord("bad_message", error.strerror or "it cannot be read")
            except InvalidRecord as error:
                problem = InvalidRecord("bad_message", str(error))
            self._read[message_id], self.awaited[message_id] = _Message(), stamp
            # Only a tool's message can hide usage.
            if problem and self._may_be_tool(message_id):
                self.problems.append(InvalidRecord(problem.code, f"{message_id}.json: {problem}"))
        return self._read[message_id]

    def _load(self, message_id: str) -> _Message:
        path = os.path.join(self._folder, f"{message_id}.json")
        if os.path.islink(path) and not may_follow(os.path.realpath(path)):
            return _Message()
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return _Message()
        if status.st_size > MAX_FILE_BYTES:
            raise InvalidRecord("too_large", f"larger than {MAX_FILE_BYTES // 2**20} MiB")
        if status.st_size > self._bytes_left or len(self._read) >= MAX_TURN_FILES:
            limit = f"{MAX_TURN_FILES:,} files or {MAX_TURN_BYTES // 2**20} MiB"
            raise InvalidRecord("too_large", f"beyond a turn's {limit}")
        self._bytes_left -= status.st_size
        with open(path, "rb") as stream:
            text = stream.read(MAX_FILE_BYTES)
        file = decode(_FILE, text)
        parts: list[Any] = []
        if file.message and any(word in text for word in _SUBAGENT_WORDS):
            content = _object(decode(_ANY, file.message)).get("content")
            if content is None and b"task_tool_result" in text:
                raise InvalidRecord("bad_json", "a subagent's result is not in a list of content")
            parts = [p for p in content if type(p) is dict] if type(content) is list else []
        extra = _object(file.extra)
        return _Message(
            read_label(extra.get("modelId")) or read_label(extra.get("modelName")),
            _time(file.created_at) or _time(status.st_mtime * 1000),
            {
                read_label(part.get("toolCallId")): read_label(name)
                for part in parts
                if (name := _object(part.get("args")).get("subagent_name"))
            },
            tuple(filter(None, map(_subagent_result, parts))),
        )


def _object(value: object) -> dict[str, Any]:
    """The value as an object, or an empty one. The IDE nests objects as JSON inside strings."""
    if isinstance(value, str):
        with suppress(InvalidRecord):
            value = decode(_ANY, value.encode())
    return value if isinstance(value, dict) else {}


def _time(value: object) -> int | None:
    with suppress(InvalidRecord):
        return (read_iso_time if isinstance(value, str) else read_time)(value, "createdAt")
    return None


def _subagent_result(part: dict[str, Any]) -> tuple[str | None, object] | None:
    """The tool call's id and the usage, if this part of a message is a subagent's result.

    Another tool's result may have a `usage` too, of a service that is not billed here.
    """
    result = _object(_object(part.get("result")).get("result"))
    usage = result.get("usage")
    is_subagent = (
        result.get("type") == "task_tool_result"
        or str(part.get("toolName", "task")).lower() == "task"
        or "lastTokens" in _object(usage)
    )
    return (read_label(part.get("toolCallId")), usage) if usage and is_subagent else None
