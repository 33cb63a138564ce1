"""`usage/token-usage-YYYY-MM.jsonl`: each call again, also of runs that keep no chat.

A line has no response id, so it pairs with the other records by its session and counts.
"""

from typing import Any

import msgspec

from buddyledger.clients.qwen_code import events, paths
from buddyledger.sdk import (
    Format,
    InvalidRecord,
    Names,
    Reading,
    decode,
    enters_nothing,
    read_label,
)

_LINE = msgspec.json.Decoder(dict[str, Any])
# The client copies these from the call's event.
_EVENT_NAMES = {
    "model": "model",
    "inputTokens": "input_token_count",
    "outputTokens": "output_token_count",
    "cachedTokens": "cached_content_token_count",
    "thoughtsTokens": "thoughts_token_count",
    "totalTokens": "total_token_count",
    "apiDurationMs": "duration_ms",
}


class _State(msgspec.Struct, omit_defaults=True):
    last_time: int | None = None


def _wants(names: Names) -> bool:
    return names[-1].startswith("token-usage-") and names[-1].endswith(".jsonl")


class _Reader:
    def __init__(self, reading: Reading, state: _State) -> None:
        self._reading, self._state = reading, state

    def take(self, text: bytes) -> None:
        line = decode(_LINE, text)
        if "inputTokens" not in line:
            raise InvalidRecord("bad_shape", "the line has no inputTokens")
        event = {name: line.get(stated) for stated, name in _EVENT_NAMES.items()}
        if line.get("source") != "main":
            event["subagent_name"] = line.get("source")
        at, session = events.good_time(line.get("timestamp")), read_label(line.get("sessionId"))
        self._state.last_time = at or self._state.last_time
        call = events.read_file_event(
            event,
            self._reading,
            session=session,
            line_id=("qwen-code usage", read_label(line.get("id")), session),
            at=at,
            last_good=self._state.last_time,
        )
        self._reading.keep(call)


FORMAT = Format(
    name="usage file",
    source="transcript",
    noun="usage file",
    kinds=(paths.ROOT.name,),
    folder="usage",
    wants=_wants,
    layout="lines",
    reader=_Reader,
    state=_State,
    enters=enters_nothing,
    may_follow=paths.may_follow,
    all_sessions=True,
)
