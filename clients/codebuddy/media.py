"""What an image, video or audio tool was billed: credits, and no tokens.

The tool's result states it. Under an editor or WorkBuddy, so does a `credit-usage` line.
"""

import re
from typing import Any, NamedTuple

import msgspec

from buddyledger.sdk import InvalidRecord, decode, key_of, read_credits, read_label

STAGE = "generation-tool:"
_RESULTS = {
    "image_gen_tool_result": "ImageGen",
    "video_gen_tool_result": "VideoGen",
    "audio_transcribe_tool_result": "AudioTranscribe",
}
# The client offers these tools only through `DeferExecuteTool`, unless it is told otherwise.
TOOLS = ("DeferExecuteTool", "ImageGen", "ImageEdit", "VideoGen", "AudioTranscribe")
# Some models number their calls, as in `functions.ImageGen:0`.
_UNIQUE_ID = re.compile(r"[\w-]{16,}")


class Charge(NamedTuple):
    call_id: str
    tool: str | None
    credits: float | None
    model: str | None = None

    def key(self, scope: object) -> str:
        """The charge's key. `scope` names the model call that asked for the tool."""
        is_unique = _UNIQUE_ID.fullmatch(self.call_id)
        return key_of("media tool", self.call_id, None if is_unique else scope)


class _Response(msgspec.Struct):
    type: Any = None
    status: Any = None
    retrieved: Any = None  # An earlier call's work, fetched again.
    credit: Any = None
    model: Any = None


class _ToolResult(msgspec.Struct, rename="camel"):
    raw_response: _Response


class _Data(msgspec.Struct, rename="camel"):
    tool_result: _ToolResult


class _ResultLine(msgspec.Struct, rename="camel"):
    call_id: str
    provider_data: _Data


_RESULT_LINE = msgspec.json.Decoder(_ResultLine)


def read_stage(stage: str, credits: float | None) -> Charge:
    tool, _, call_id = stage.removeprefix(STAGE).partition(":")
    return Charge(call_id, tool or None, credits)


def read_result(text: bytes) -> Charge | None:
    try:
        line = decode(_RESULT_LINE, text)
    except InvalidRecord:
        return None  # Another tool's result.
    response = line.provider_data.tool_result.raw_response
    tool = _RESULTS.get(read_label(response.type) or "")
    if tool is None or response.status != "completed" or response.retrieved:
        return None
    return Charge(line.call_id, tool, read_credits(response.credit), read_label(response.model))
