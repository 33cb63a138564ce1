"""A conversation's `index.json`. Each request in it is a whole turn, without its subagents."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from buddyledger.clients.codebuddy.dialects import IDE_TURN
from buddyledger.clients.codebuddy.ide import layout, projects
from buddyledger.clients.codebuddy.ide.counts import UNKNOWN_LAYOUT, read_spent
from buddyledger.clients.codebuddy.ide.messages import Messages, Subagent, stamp_of_message
from buddyledger.sdk import (
    GLOBAL_ID_LENGTH,
    BadDetail,
    Format,
    InvalidRecord,
    Observation,
    Reading,
    Status,
    decode,
    digest,
    file_time,
    key_of,
    read_label,
    read_time,
    read_workplace,
    turn_key,
)

_STATES: dict[str, Status] = {
    **dict.fromkeys(("canceled", "cancelled", "aborted"), "cancelled"),
    **dict.fromkeys(("error", "failed"), "error"),
}
_REGISTRY_KEYS = {"conversations", "current"}
_MAX_PROBLEMS_IN_A_TURN = 8


class _Request(msgspec.Struct, rename="camel"):
    id: Any = None
    type: Any = None
    state: Any = None
    started_at: Any = None
    messages: list[Any] | None = None
    usage: Any = None


class _Turn(msgspec.Struct, omit_defaults=True):
    """What reading a request left, so that a rewrite of the index opens no old message again."""

    awaited: dict[str, str] = {}
    problems: list[tuple[str, str]] = []


class _Memory(msgspec.Struct, omit_defaults=True):
    turns: dict[str, _Turn] = {}  # By the request's digest.
    folder: str | None = None


_INDEX = msgspec.json.Decoder(dict[str, msgspec.Raw])
_LIST: msgspec.json.Decoder[list[msgspec.Raw] | None] = msgspec.json.Decoder(
    list[msgspec.Raw] | None
)
_ANY = msgspec.json.Decoder()
_REQUEST = msgspec.json.Decoder(_Request)


def _context(paths: Sequence[str]) -> Callable[[str], str]:
    """Have an index read again if its messages or its folder change, which may be written later."""
    folder_of = projects.find_folders(paths)

    def describe(index: str) -> str:
        conversation = os.path.dirname(index)
        try:
            changed = os.lstat(os.path.join(conversation, layout.MESSAGES)).st_mtime_ns
        except OSError:
            changed = 0
        return f"{changed} {folder_of(conversation) or ''}"

    return describe


def _read_start(stated: object) -> tuple[int | None, list[InvalidRecord]]:
    """A turn with a bad start was billed all the same, and is dated like one that has none."""
    try:
        return read_time(stated, "startedAt") if stated else None, []
    except InvalidRecord as error:
        return None, [BadDetail(str(error))]


class _Reader:
    def __init__(self, reading: Reading, memory: _Memory) -> None:
        self._reading, self._memory = reading, memory
        self._folder = os.path.join(os.path.dirname(reading.path), layout.MESSAGES)
        self._roles: dict[str, object] = {}
        self._last_start: int | None = None

    def take(self, text: bytes) -> None:
        index, memory = decode(_INDEX, text), self._memory
        listed = decode(_ANY, index.get("messages", b"null"))
        if "requests" not in index:
            if listed or not (index.keys() & _REGISTRY_KEYS or index.keys() <= {"messages"}):
                raise InvalidRecord(UNKNOWN_LAYOUT, "the index has no list of requests")
            return
        requests = decode(_LIST, index["requests"]) or []
        if isinstance(listed, list):
            self._roles = {str(m.get("id")): m.get("role") for m in listed if isinstance(m, dict)}
        stated = self._reading.context.partition(" ")[2] or layout.folder_of(self._reading.names)
        if stated and not memory.folder:
            memory.folder, memory.turns = stated, {}
        before, memory.turns = memory.turns, {}
        for number, raw in enumerate(requests, 1):
            mark = digest(bytes(raw))[:12]
            turn = memory.turns[mark] = self._take_request(raw, number, before.get(mark))
            for code, message in turn.problems:
                self._reading.skip(InvalidRecord(code, f"request {number}: {message}"))

    def _take_request(self, raw: msgspec.Raw, number: int, known: _Turn | None) -> _Turn:
        try:
            request = decode(_REQUEST, raw)
        except InvalidRecord as error:
            return _Turn(problems=[(error.code, str(error))])
        if request.state == "running":
            return _Turn()
        start, problems = _read_start(request.started_at)
        self._last_start = start or self._last_start
        if known and all(stamp_of_message(self._folder, i) == s for i, s in known.awaited.items()):
            return known
        messages = Messages(self._folder, request.messages or [], self._roles)
        problems += self._observe(request, number, start, messages) + messages.problems
        return _Turn(
            messages.awaited, [(p.code, str(p)) for p in problems[:_MAX_PROBLEMS_IN_A_TURN]]
        )

    def _observe(
        self, request: _Request, number: int, start: int | None, messages: Messages
    ) -> list[InvalidRecord]:
        """Keep a turn and its subagents, and return the problems. A bad one spoils no other."""
        problems = []
        try:
            spent = read_spent(request.usage, IDE_TURN)
        except InvalidRecord as error:
            spent, problems = None, [error]
        subagents = list(messages.subagents())
        if not (spent or subagents):
            return problems
        request_id = read_label(request.id)
        if request_id is None:
            return [InvalidRecord("bad_id", "it has no id")]
        reading = self._reading
        folder, project = read_workplace(self._memory.folder)
        turn = Observation(
            "ide",
            turn_key(request_id),
            start or messages.start() or self._rough_start() + number,
            request_id=request_id,
            product=reading.root.product,
            host_app=read_label(layout.host_of(reading.names)),
            model=messages.model(),
            session_id=read_label(reading.names[-2]),
            turn_id=request_id,
            agent=read_label(request.type),
            purpose="main",
            project=project,
            folder=folder,
            status=_STATES.get(str(request.state), "ok"),
            grain="turn",
        )
        if spent:
            turn.counts, turn.reported_total, turn.credits = spent
        # A turn without usage is not counted, but joins its subagents to their logged calls.
        reading.keep(turn if spent else msgspec.structs.replace(turn, doubt="unpaired"))
        twins: Counter[object] = Counter()
        for key, subagent in {_key(turn, s): s for s in subagents}.items():
            try:
                if spent := read_spent(subagent.usage, IDE_TURN):
                    # A copy keeps only its turn's start. Equal starts and usage would be one turn,
                    # so twins are a millisecond apart.
                    twins[spent.counts.totals] += 1
                    own = msgspec.structs.replace(
                        turn,
                        call_key=key,
                        observed_at=turn.observed_at + twins[spent.counts.totals],
                        request_id=subagent.tool_call_id,
                        thread_id=subagent.tool_call_id,
                        model=subagent.model or turn.model,
                        agent=subagent.name,
                        purpose="subagent",
                        status="ok",
                    )
                    own.counts, own.reported_total, own.credits = spent
                    reading.keep(own)
            except InvalidRecord as error:
                problems.append(InvalidRecord(error.code, f"a subagent: {error}"))
        return problems

    def _rough_start(self) -> int:
        """A time for a turn that has neither a start nor a message left."""
        return self._last_start or file_time(self._reading.path)


def _key(turn: Observation, subagent: Subagent) -> str:
    """A subagent's key. A short id needs its position, as some models reuse one in each reply."""
    call_id = subagent.tool_call_id or digest(msgspec.json.encode(subagent.usage))[:12]
    place = subagent.position if len(call_id) < GLOBAL_ID_LENGTH else None
    return key_of("subagent", turn.call_key, call_id, place)


_CONVERSATION = Format(
    name="ide",
    source="ide",
    noun="conversation",
    kinds=layout.STORE_KINDS,
    folder="",
    wants=partial(layout.is_index, 2),
    layout="document",
    reader=_Reader,
    state=_Memory,
    enters=layout.enters,
    may_follow=layout.may_follow,
    context=_context,
)
# One level up, an index is a workspace's list of conversations or a conversation itself.
FORMATS = (
    _CONVERSATION,
    _CONVERSATION._replace(noun="history folder", wants=partial(layout.is_index, 1)),
)
