"""The IDE's and the editor extension's store. Each request in it is a whole turn.

The layout is `<profile>/<host>/<workspace>/history/<session>/<conversation>/index.json`.
"""

import re
import stat
from pathlib import Path, PurePath
from typing import Any

import msgspec

from buddyledger.clients.codebuddy import dialects
from buddyledger.usage.client import Format, Names, Reading
from buddyledger.usage.counts import Counts, read_credits
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import digest, read_label, read_time, turn_key
from buddyledger.usage.jsontext import decode
from buddyledger.usage.records import Observation, Status

MAX_MESSAGE_FILES = 16
MAX_MESSAGE_BYTES = 4 * 2**20
_STATES: dict[str, Status] = {"complete": "ok", "canceled": "cancelled"}
_PLAIN_NAME = re.compile(r"[\w-]{1,128}")


class _Index(msgspec.Struct):
    requests: list[msgspec.Raw] | None = None


class _Request(msgspec.Struct, rename="camel"):
    id: Any = None
    type: Any = None
    state: Any = None
    started_at: Any = None
    messages: list[Any] | None = None
    usage: dict[str, Any] | None = None


class _Extra(msgspec.Struct, rename="camel"):
    model_id: Any = None
    model_name: Any = None


class _Message(msgspec.Struct):
    extra: str | _Extra | None = None


_INDEX = msgspec.json.Decoder(_Index)
_REQUEST = msgspec.json.Decoder(_Request)
_MESSAGE = msgspec.json.Decoder(_Message)
_EXTRA = msgspec.json.Decoder(_Extra)


def _enters(names: Names) -> bool:
    # `Public` holds the logins.
    if names[0].lower() == "public":
        return False
    return len(names) < 4 or (len(names) <= 6 and names[3] == "history")


def _wants(names: Names) -> bool:
    return len(names) == 7 and names[-1] == "index.json"


def _may_follow(target: str) -> bool:
    return "/data/public/" not in f"{PurePath(target).as_posix().lower()}/"


class _Memory(msgspec.Struct):
    """Digests of the requests that are settled, so that a rewrite opens no old message again."""

    settled: list[str] = []


class _Reader:
    def __init__(self, reading: Reading, memory: _Memory) -> None:
        self._reading, self._memory = reading, memory

    def take(self, text: bytes) -> None:
        seen, settled = set(self._memory.settled), []
        for number, raw in enumerate(decode(_INDEX, text).requests or (), 1):
            mark = digest(bytes(raw))[:12]
            if mark in seen:
                settled.append(mark)
                continue
            try:
                if turn := _observe(self._reading, decode(_REQUEST, raw)):
                    self._reading.keep(turn)
                    settled += [mark] if turn.model else []
            except InvalidRecord as error:
                self._reading.skip(InvalidRecord(error.code, f"request {number}: {error}"))
        self._memory.settled = settled


def _observe(reading: Reading, request: _Request) -> Observation | None:
    if request.state == "running":
        return None
    if request.type not in ("craft", "ask"):
        raise InvalidRecord("unknown_request", "its type is neither craft nor ask")
    status = _STATES.get(str(request.state))
    if status is None:
        raise InvalidRecord("unknown_request", "its state is not complete, canceled or running")
    usage = request.usage or {}
    counts, total = dialects.IDE_TURN.read(usage)
    credits = read_credits(usage.get("credit"))
    if usage and counts.total_tokens is None:
        raise InvalidRecord("bad_shape", "its usage lacks inputTokens or outputTokens")
    if not (counts.input_tokens or counts.output_tokens or total or credits):
        return None
    cached = (counts.cache_read_tokens or 0) + (counts.cache_write_tokens or 0)
    miss = usage.get("cachedMissTokens")
    if not cached and not miss:
        counts = Counts(*counts.totals)
    elif miss == 0 and cached != counts.input_tokens:
        raise InvalidRecord("contradiction", "cache hits and misses do not add up to the input")
    request_id = read_label(request.id)
    if request_id is None:
        raise InvalidRecord("bad_id", "it has no id")
    names = reading.names
    return Observation(
        "ide",
        turn_key(request_id),
        read_time(request.started_at, "startedAt"),
        counts,
        total,
        credits,
        request_id,
        "codebuddy",
        host_app=read_label(names[1]),
        model=_model(Path(reading.path).parent / "messages", request.messages or []),
        session_id=read_label(names[5]),
        turn_id=request_id,
        agent=request.type,
        purpose="main",
        status=status,
        grain="turn",
    )


def _model(folder: Path, message_ids: list[Any]) -> str | None:
    """The model of the request's last message that names one."""
    budget = MAX_MESSAGE_BYTES
    for message_id in reversed(message_ids[-MAX_MESSAGE_FILES:]):
        if not isinstance(message_id, str) or not _PLAIN_NAME.fullmatch(message_id):
            continue
        path = folder / f"{message_id}.json"
        try:
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode) or status.st_size > budget or folder.is_symlink():
                continue
            budget -= status.st_size
            extra = decode(_MESSAGE, path.read_bytes()).extra
            if isinstance(extra, str):
                extra = decode(_EXTRA, extra.encode())
        except (OSError, InvalidRecord):
            continue  # The turn counts without its model.
        if extra and (model := read_label(extra.model_id) or read_label(extra.model_name)):
            return model
    return None


FORMAT = Format(
    name="ide",
    source="ide",
    noun="conversation",
    kinds=("ide",),
    folder="",
    wants=_wants,
    layout="document",
    reader=_Reader,
    state=_Memory,
    enters=_enters,
    may_follow=_may_follow,
)
