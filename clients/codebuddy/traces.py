"""Trace files: `traces/<pid>/trace_*.jsonl`, and the older `trace_*.json`. Generations only."""

from typing import Any

import msgspec

from buddyledger.clients.codebuddy.paths import ENGINE_KINDS
from buddyledger.clients.codebuddy.transcripts import without_false_zero
from buddyledger.usage import dialects
from buddyledger.usage.client import Format, Names, Reading
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import key_of, read_iso_time, read_label
from buddyledger.usage.jsontext import decode
from buddyledger.usage.records import Observation, Purpose

_PURPOSES: dict[str | None, Purpose] = {
    "compact": "compaction",
    "contextSummary": "compaction",
    "terminalTitleGenerator": "background",
}
# An auxiliary trace has a call or two, and says what it is only on its last line.
_MAX_UNCONFIRMED = 4
_MAX_OPEN_SPANS = 1000


class _Span(msgspec.Struct, rename="camel", gc=False):
    trace_id: Any = None
    span_id: Any = None
    parent_id: Any = None
    type: Any = None
    agent_name: Any = None
    status: Any = None
    started_at: Any = None
    ended_at: Any = None
    tool_output: msgspec.Raw = msgspec.Raw()


class _Header(msgspec.Struct, rename="camel"):
    session_id: Any = None
    category: Any = None


class _Record(msgspec.Struct):
    """An event of the newer format, or the whole document of the older one."""

    type: Any = None
    trace: _Header | None = None
    summary: _Header | None = None
    span: _Span | None = None
    spans: list[msgspec.Raw] = []


class _Reply(msgspec.Struct):
    model: Any = None
    usage: dict[str, Any] | None = None


class _Memory(msgspec.Struct, omit_defaults=True):
    session_id: str | None = None
    # The agent and purpose under each span that has not ended.
    open: dict[str, tuple[str | None, Purpose | None]] = {}
    unconfirmed: list[Observation] = []


_RECORD = msgspec.json.Decoder(_Record)
_SPAN = msgspec.json.Decoder(_Span)
_TEXT: msgspec.json.Decoder[str | None] = msgspec.json.Decoder(str | None)
_REPLIES: msgspec.json.Decoder[list[_Reply] | _Reply] = msgspec.json.Decoder(list[_Reply] | _Reply)


def _wants_events(names: Names) -> bool:
    return names[-1].startswith("trace_") and names[-1].endswith(".jsonl")


def _wants_document(names: Names) -> bool:
    return names[-1].startswith("trace_") and names[-1].endswith(".json")


class _Reader:
    def __init__(self, reading: Reading, memory: _Memory) -> None:
        self._reading, self.memory = reading, memory

    def take(self, text: bytes) -> None:
        (self._take_event if self._reading.line else self._take_document)(text)

    def _take_document(self, text: bytes) -> None:
        self.memory = _Memory()  # Nothing carries over to the next version of a document.
        record = decode(_RECORD, text)
        self.memory.session_id = read_label(record.trace and record.trace.session_id)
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
        record, memory = decode(_RECORD, text), self.memory
        if record.type == "trace_start" and record.trace:
            memory.session_id = read_label(record.trace.session_id)
        elif record.type == "span_start" and record.span:
            self._open(record.span)
        elif record.type == "span_end" and record.span:
            memory.open.pop(str(record.span.span_id), None)
            if generation := self._observe(record.span):
                doubtful = generation.purpose in (None, "main")
                if doubtful and len(memory.unconfirmed) < _MAX_UNCONFIRMED:
                    memory.unconfirmed.append(msgspec.structs.replace(generation))
                self._reading.keep(generation)
        elif record.type == "trace_end":
            for generation in memory.unconfirmed if _is_auxiliary(record) else ():
                generation.purpose = "background"
                self._reading.keep(generation)
            memory.unconfirmed = []

    def _open(self, span: _Span) -> None:
        spans, span_id = self.memory.open, read_label(span.span_id)
        if span_id is None or span.type == "generation":
            return
        agent, purpose = spans.get(str(span.parent_id), (None, None))
        if span.type == "agent":
            agent = read_label(span.agent_name)
            purpose = _PURPOSES.get(agent) or ("subagent" if span.parent_id else "main")
        # A document is in memory anyway, but the events' open spans are kept in the cursor.
        if len(spans) < _MAX_OPEN_SPANS or span.type == "agent":
            spans[span_id] = agent, purpose

    def _observe(self, span: _Span) -> Observation | None:
        if span.type != "generation" or not span.tool_output:
            return None
        output = decode(_TEXT, span.tool_output)
        if not output:
            return None
        try:
            replies = decode(_REPLIES, output.encode())
        except InvalidRecord:
            raise InvalidRecord("cut_generation", "the generation's output is cut short") from None
        replies = replies if isinstance(replies, list) else [replies]
        reply = next((reply for reply in reversed(replies) if reply.usage), None)
        if not reply or not reply.usage:
            return None
        counts, total = dialects.OPENAI_CHAT.read(reply.usage)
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
        agent, purpose = self.memory.open.get(str(span.parent_id), (None, None))
        return Observation(
            "trace",
            key_of("generation", span.trace_id, span.span_id),
            started,
            without_false_zero(counts),
            total,
            product=self._reading.root.product,
            requested_model=read_label(reply.model),
            session_id=self.memory.session_id,
            agent=agent,
            purpose=purpose,
            started_at=started,
            ended_at=ended,
            status=span.status if span.status in ("error", "cancelled") else "ok",
            span=read_label(f"{span.trace_id}/{span.span_id} generation"),
        )


def _is_auxiliary(record: _Record) -> bool:
    return any(part and part.category == "auxiliary" for part in (record.summary, record.trace))


_EVENTS = Format(
    "trace", "trace", "trace file", ENGINE_KINDS, "traces", _wants_events, "lines", _Reader, _Memory
)
FORMATS = _EVENTS, _EVENTS._replace(wants=_wants_document, layout="document")
