"""The fields that are read of a transcript's line. The decoder skips all content."""

from typing import Any

import msgspec

from buddyledger.sdk import (
    InvalidRecord,
    Observation,
    Reading,
    Split,
    decode,
    observe_side_calls,
    read_label,
)

ABSENT = msgspec.Raw()


class Message(msgspec.Struct, gc=False):
    id: Any = None
    model: Any = None
    stop_reason: Any = None
    usage: msgspec.Raw = ABSENT
    content: msgspec.Raw = ABSENT


class _Fork(msgspec.Struct, rename="camel", gc=False):
    session_id: Any = None


class Line(msgspec.Struct, rename="camel", gc=False):
    type: Any = None
    subtype: Any = None
    uuid: Any = None
    parent_uuid: Any = None
    timestamp: Any = None
    cwd: Any = None
    git_branch: Any = None
    session_id: Any = None
    agent_id: Any = None
    is_sidechain: Any = None
    attribution_agent: Any = None
    prompt_id: Any = None
    turn_prompt_id: Any = None
    request_id: Any = None
    request_ref: Any = None
    requested_model: Any = None
    request_session_id: Any = None
    forked_from: _Fork | None = None
    message: Message | str | None = None
    tool_use_result: msgspec.Raw = ABSENT

    @property
    def copied_from(self) -> str | None:
        """The session that made the call, if this is a fork's copy and says so."""
        fork = self.forked_from
        session = self.request_session_id or (fork and fork.session_id)
        return None if session == self.session_id else read_label(session)


class _Block(msgspec.Struct, gc=False):
    type: Any = None
    name: Any = None


LINE = msgspec.json.Decoder(Line)
USAGE = msgspec.json.Decoder(dict[str, Any] | None)
_BLOCKS = msgspec.json.Decoder(list[_Block])
_TOOL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")


def tool_names(message: Message) -> list[str]:
    try:
        blocks = decode(_BLOCKS, message.content)
    except InvalidRecord:
        return []  # Content of another shape names no tool.
    return [n for b in blocks if b.type in _TOOL_BLOCKS and (n := read_label(b.name))]


def keep_call(call: Observation, split: Split, reading: Reading) -> None:
    """Keep a call and its side calls, which other models made for it at their own prices."""
    if split.reply.bad_detail:
        reading.skip(split.reply.bad_detail)
    for side_call in observe_side_calls(call, split.side_calls) if split.side_calls else ():
        reading.keep(side_call)
    reading.keep(call)
