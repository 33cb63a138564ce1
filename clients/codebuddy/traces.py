"""Trace files: `traces/<pid>/trace_*.jsonl`, and the older `trace_*.json`. Generations only."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from buddyledger.clients.codebuddy.agents import PURPOSES
from buddyledger.clients.codebuddy.generations import Reply, read_reply
from buddyledger.clients.codebuddy.paths import ENGINE_KINDS
from buddyledger.clients.codebuddy.usage import without_false_zero
from buddyledger.sdk import (
    MAX_LABEL,
    OPENAI_CHAT,
    Format,
    InvalidRecord,
    Names,
    Observation,
    Purpose,
    Reading,
    decode,
    key_of,
    read_iso_time,
    read_label,
)

_GENERATIONS = ("generation", "response")  # The second is that of a model on the Responses API.
# An auxiliary trace has a call or two, and says what it is only on its last line.
_MAX_UNCONFIRMED = 4
_MAX_OPEN_SPANS = 1000
_HEADER_BYTES = 512
_SESSION = re.compile(rb'"(s|parentS)essionId": ?"([^"]+)')


class _Node(msgspec.Struct, rename="camel", gc=False):
    """A span's place in its trace. Of most spans, no more is decoded."""

    span_id: Any = None
    parent_id: Any = None
    type: Any = None
    agent_name: Any = None


class _Event(msgspec.Struct, gc=False):
    type: Any = None
    span: _Node | None = None


class _Span(_Node, rename="camel", gc=False):
    trace_id: Any = None
    status: Any = None
    started_at: Any = None
    ended_at: Any = None
    tool_output: msgspec.Raw = msgspec.Raw()
    model: Any = None
    input_tokens: Any = None
    output_tokens: Any = None


class _Agent(msgspec.Struct, rename="camel"):
    session_id: Any = None
    parent_session_id: Any = None
    purpose: Any = None


class _Header(msgspec.Struct, rename="camel"):
    session_id: Any = None
    agent: _Agent | str | None = None
    category: Any = None


class _Record(msgspec.Struct):
    """An event of the newer format, or the whole document of the older one."""

    type: Any = None
    trace: _Header | None = None
    summary: _Header | None = None
    span: _Span | None = None
    spans: list[msgspec.Raw] = []


class _State(msgspec.Struct, omit_defaults=True):
    session_id: str | None = None
    thread_id: str | None = None
    # The agent and purpose under each span that has not ended.
    open: dict[str, tuple[str | None, Purpose | None]] = {}
    unconfirmed: list[Observation] = []


_NO_AGENT = (None, None)
_EVENT = msgspec.json.Decoder(_Event)
_RECORD = msgspec.json.Decoder(_Record)
_SPAN = msgspec.json.Decoder(_Span)


def _enters(names: Names) -> bool:
    return names[-1] != "payloads"


def _wants_events(names: Names) -> bool:
    return names[-1].startswith("trace_") and names[-1].endswith(".jsonl")


def _wants_document(names: Names) -> bool:
    return names[-1].startswith("trace_") and names[-1].endswith(".json")


def _session_of(path: str, names: Names) -> str | None:
    """The root session that the file's header names. A wrong answer only costs time."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        named: dict[bytes, bytes] = dict(_SESSION.findall(file.read(_HEADER_BYTES))[::-1])
        return (named.get(b"parentS") or named.get(b"s", b"")).decode(errors="replace")
    return None


class _Reader:
    def __init__(self, reading: Reading, state: _State) -> None:
        self._reading, self._state = reading, state
        self._has_events = _wants_events(reading.names)

    def take(self, text: bytes) -> None:
        if self._has_events:
            self._take_event(text)
        else:
            self._take_document(text)

    def _take_document(self, text: bytes) -> None:
        self._state = _State()  # Nothing carries over to the next version of a document.
        record = decode(_RECORD, text)
        self._begin(record.trace or _Header())
        auxiliary = _is_auxiliary(record)
        for number, raw in enumerate(record.spans, 1):
            try:
                span = decode(_SPAN, raw)
                self._open(span)
                if generation := self._observe(span):
                    generation.purpose = "background" if auxiliary else generation.purpose
                    self._reading.keep(generation)
            except InvalidRecord as error:
                self._reading.skip(InvalidRecord(error.code, f"span {number}: {error}"))

    def _take_event(self, text: bytes) -> None:
        event, state = decode(_EVENT, text), self._state
        if event.type == "span_start" and event.span:
            self._open(event.span)
        elif event.type == "span_end" and event.span:
            if event.span.type not in _GENERATIONS:
                state.open.pop(str(event.span.span_id), None)
            elif (span := decode(_RECORD, text).span) and (generation := self._observe(span)):
                may_be_auxiliary = generation.purpose in (None, "main")
                if may_be_auxiliary and len(state.unconfirmed) < _MAX_UNCONFIRMED:
                    state.unconfirmed.append(msgspec.structs.replace(generation))
                self._reading.keep(generation)
        elif event.type == "trace_start" and (header := decode(_RECORD, text).trace):
            self._begin(header)
        elif event.type == "trace_end":
            for generation in state.unconfirmed if _is_auxiliary(decode(_RECORD, text)) else ():
                generation.purpose = "background"
                self._reading.keep(generation)
            state.unconfirmed = []

    def _begin(self, trace: _Header) -> None:
        agent = trace.agent if isinstance(trace.agent, _Agent) else _Agent()
        own, parent = read_label(agent.session_id), read_label(agent.parent_session_id)
        if agent.purpose == "summary" and not parent:
            own = None  # It runs in a session of its own, and only its span names the user's.
        self._state.session_id = parent or own or read_label(trace.session_id)
        self._state.thread_id = own if parent else None

    def _open(self, span: _Node) -> None:
        """Note the agent and the purpose that the span's generations will have."""
        spans, span_id, kind = self._state.open, span.span_id, span.type
        if kind in _GENERATIONS or type(span_id) is not str or len(span_id) > MAX_LABEL:
            return
        above = spans.get(str(span.parent_id), _NO_AGENT)
        if kind == "agent":
            # From 2.191.1 the main agent has a parent span too, but no agent above it.
            is_nested = above[1] is not None or self._state.thread_id is not None
            agent = read_label(span.agent_name)
            spans[span_id] = agent, PURPOSES.get(agent) or ("subagent" if is_nested else "main")
        # The open spans are saved in the cursor, so those outside any agent are left out.
        elif above is not _NO_AGENT and len(spans) < _MAX_OPEN_SPANS:
            spans[span_id] = above

    def _observe(self, span: _Span) -> Observation | None:
        if span.type not in _GENERATIONS:
            return None
        stated = {"prompt_tokens": span.input_tokens, "completion_tokens": span.output_tokens}
        reply = read_reply(span.tool_output, self._reading.path, Reply(span.model, stated))
        counts, total = OPENAI_CHAT.read(reply.usage or {})
        if not counts.total_tokens:
            return None
        if span.status == "running":
            raise InvalidRecord("unfinished", "the generation is still running")
        started = read_iso_time(span.started_at, "startedAt")
        ended = read_iso_time(span.ended_at, "endedAt")
        if ended < started:
            raise InvalidRecord("bad_time", "endedAt is before startedAt")
        if not read_label(span.span_id):
            raise InvalidRecord("bad_id", "the generation has no span id")
        agent, purpose = self._state.open.get(str(span.parent_id), _NO_AGENT)
        return Observation(
            "trace",
            key_of("generation", span.trace_id, span.span_id),
            started,
            without_false_zero(counts),
            total,
            product=self._reading.root.product,
            requested_model=read_label(reply.model),
            thread_id=self._state.thread_id,
            session_id=self._state.session_id,
            agent=agent,
            purpose=purpose,
            started_at=started,
            ended_at=ended,
            status=span.status if span.status in ("error", "cancelled") else "ok",
            span=read_label(f"{span.trace_id}/{span.span_id} generation"),
            family=_family(str(span.trace_id)),
            # How WorkBuddy's trace files overlap its transcripts has never been checked.
            doubt="unpaired" if self._reading.root.product == "workbuddy" else None,
        )


@lru_cache(maxsize=1)
def _family(trace_id: str) -> str:
    return key_of("trace", trace_id)


def _is_auxiliary(record: _Record) -> bool:
    return any(part and part.category == "auxiliary" for part in (record.summary, record.trace))


_EVENTS = Format(
    name="trace",
    source="trace",
    noun="trace file",
    kinds=ENGINE_KINDS,
    folder="traces",
    wants=_wants_events,
    layout="lines",
    reader=_Reader,
    state=_State,
    enters=_enters,
    session=_session_of,
    version=2,
)
FORMATS = _EVENTS, _EVENTS._replace(wants=_wants_document, layout="document")
