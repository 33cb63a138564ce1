"""A generation's reply: in its span, in a payload beside the trace file, or cut short."""

import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from buddyledger.sdk import MAX_RECORD_BYTES, InvalidRecord, decode

_PAYLOAD = re.compile(r"__WBTPREF1__:([0-9a-f]{64}):\d+")


class Reply(msgspec.Struct):
    model: Any = None
    usage: dict[str, Any] | None = None


_TEXT: msgspec.json.Decoder[str | None] = msgspec.json.Decoder(str | None)
_REPLIES: msgspec.json.Decoder[list[Reply] | Reply] = msgspec.json.Decoder(list[Reply] | Reply)


def read_reply(tool_output: msgspec.Raw, trace_path: str, stated: Reply) -> Reply:
    """The reply in a span's output, or else `stated`, which lacks the cache and the reasoning."""
    output = decode(_TEXT, tool_output) if tool_output else None
    if not output:
        return stated
    if reference := _PAYLOAD.fullmatch(output):
        output = _read_payload(Path(trace_path).with_name("payloads") / reference[1])
    try:
        replies = decode(_REPLIES, output.encode())
    except InvalidRecord:
        if any((stated.usage or {}).values()):
            return stated
        raise InvalidRecord("cut_generation", "the generation's output is cut short") from None
    for reply in reversed(replies) if isinstance(replies, list) else [replies]:
        if reply.usage:
            return reply
    return stated


def _read_payload(path: Path) -> str:
    """A payload's text, or "" if it cannot be read: the client may delete it before its trace."""
    with suppress(OSError, InvalidRecord):
        status = path.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_RECORD_BYTES:
            return decode(_TEXT, path.read_bytes()) or ""
    return ""
