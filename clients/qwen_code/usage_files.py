"""`usage/token-usage-YYYY-MM.jsonl`: each call again, also of runs that keep no chat.

A line has no response id, so it pairs with the other records by its session and counts.
"""

from typing import Any

import msgspec

from buddyledger.clients.qwen_code import events, paths
from buddyledger.usage.client import Format, Names, NoState, Reading
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import key_of, read_iso_time, read_label
from buddyledger.usage.jsontext import decode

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


def _enters(names: Names) -> bool:
    return False


def _wants(names: Names) -> bool:
    return names[-1].startswith("token-usage-") and names[-1].endswith(".jsonl")


class _Reader:
    def __init__(self, reading: Reading, state: NoState) -> None:
        self._reading = reading

    def take(self, text: bytes) -> None:
        line = decode(_LINE, text)
        if "inputTokens" not in line:
            raise InvalidRecord("bad_shape", "the line has no inputTokens")
        event = {name: line.get(stated) for stated, name in _EVENT_NAMES.items()}
        if line.get("source") != "main":
            event["subagent_name"] = line.get("source")
        at = read_iso_time(line.get("timestamp"), "timestamp")
        session = read_label(line.get("sessionId"))
        key = key_of("qwen-code usage", read_label(line.get("id")), session, at)
        call, bad_detail = events.read_event("transcript", event, session, at, key)
        if bad_detail:
            self._reading.skip(bad_detail)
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
    enters=_enters,
    may_follow=paths.may_follow,
)
