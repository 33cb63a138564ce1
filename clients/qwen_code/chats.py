"""Chats: `projects/<slug>/chats/<session>.jsonl`, and the same under `chats/archive/`.

Only their events count. Replies, tool results and subagents' own files repeat some of those calls.
"""

from typing import Any

import msgspec
from msgspec.structs import replace

from buddyledger.clients.qwen_code import events, paths
from buddyledger.sdk import (
    MAX_TOOLS,
    Format,
    Names,
    Observation,
    Reading,
    decode,
    read_branch,
    read_label,
    read_tools,
    read_workplace,
)

_TOOL_CALL = "qwen-code.tool_call"
_LINE_IDS = "qwen-code line"
_MAIN = ""
_MAX_THREADS = 16


class _Origin(msgspec.Struct, rename="camel", gc=False):
    session_id: Any = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    uuid: Any = None
    type: Any = None
    subtype: Any = None
    session_id: Any = None
    timestamp: Any = None
    cwd: Any = None
    git_branch: Any = None
    forked_from: _Origin | None = None
    system_payload: msgspec.Raw = msgspec.Raw()


class _Payload(msgspec.Struct, rename="camel", gc=False):
    ui_event: dict[str, Any] = {}


class _Call(msgspec.Struct):
    observation: Observation
    tools: list[str] = []
    is_answered: bool = False


class _State(msgspec.Struct, omit_defaults=True):
    first_folder: str | None = None
    last_time: int | None = None
    # Each thread's last call. Later lines name its tools, or show that it was a compaction.
    last_calls: dict[str, _Call] = {}


_LINE = msgspec.json.Decoder(_Line)
_PAYLOAD = msgspec.json.Decoder(_Payload)


def _enters(names: Names) -> bool:
    return names[1:] in ((), ("chats",), ("chats", "archive"))


def _wants(names: Names) -> bool:
    return len(names) >= 3 and names[-1].endswith(".jsonl")


def _session_of(path: str, names: Names) -> str:
    return names[-1].removesuffix(".jsonl")


class _Reader:
    def __init__(self, reading: Reading, state: _State) -> None:
        self._reading, self._state = reading, state

    def take(self, text: bytes) -> None:
        line, state = decode(_LINE, text), self._state
        if state.first_folder is None:
            state.first_folder = read_workplace(line.cwd).folder
        state.last_time = events.good_time(line.timestamp) or state.last_time
        if line.subtype == "ui_telemetry":
            event = decode(_PAYLOAD, line.system_payload or b"{}").ui_event
            thread = events.subagent_of(read_label(event.get("prompt_id")) or "") or _MAIN
            if event.get("event.name") in (events.RESPONSE, events.ERROR):
                self._take_call(line, event, thread)
            elif event.get("event.name") == _TOOL_CALL:
                self._take_tool(event, thread)
        elif (last := state.last_calls.get(_MAIN)) and not last.is_answered:
            last.is_answered = line.type == "assistant"
            if line.subtype == "chat_compression":
                # An automatic compaction's event looks like any other of its turn.
                del state.last_calls[_MAIN]
                self._reading.keep(replace(last.observation, purpose="compaction"))

    def _take_call(self, line: _Line, event: dict[str, Any], thread: str) -> None:
        last_calls = self._state.last_calls
        last_calls.pop(thread, None)
        own = read_label(line.session_id) or self._reading.names[-1].removesuffix(".jsonl")
        original = read_label(line.forked_from.session_id) if line.forked_from else None
        call = events.read_file_event(
            event,
            self._reading,
            session=original or own,
            line_id=(_LINE_IDS, read_label(line.uuid)),  # A fork keeps a line's uuid and time.
            at=events.good_time(event.get("event.timestamp")) or events.good_time(line.timestamp),
            last_good=self._state.last_time,
        )
        call.id_kind = call.id_kind or _LINE_IDS
        call.folder, call.project = read_workplace(line.cwd, self._state.first_folder)
        call.branch = read_branch(line.git_branch)
        if original:
            call.copied_into = own
            call.turn_id = call.turn_id and call.turn_id.replace(own, original)
        if call.status == "ok":
            last_calls[thread] = _Call(replace(call))
            if len(last_calls) > _MAX_THREADS:
                del last_calls[next(name for name in last_calls if name != _MAIN)]
        self._reading.keep(call)

    def _take_tool(self, event: dict[str, Any], thread: str) -> None:
        last, name = self._state.last_calls.get(thread), read_label(event.get("function_name"))
        if last is None or name is None or len(last.tools) >= MAX_TOOLS:
            return
        if read_label(event.get("response_id")) in (None, last.observation.request_id):
            last.tools.append(name)
            self._reading.keep(replace(last.observation, tools=read_tools(last.tools)))


FORMAT = Format(
    name="transcript",
    source="transcript",
    noun="chat",
    kinds=(paths.ROOT.name,),
    folder="projects",
    wants=_wants,
    layout="lines",
    reader=_Reader,
    state=_State,
    enters=_enters,
    may_follow=paths.may_follow,
    session=_session_of,
    version=2,
)
