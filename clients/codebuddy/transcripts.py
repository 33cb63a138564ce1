"""Transcripts: `projects/<slug>/<session>.jsonl`, and subagents' under `<session>/subagents/`."""

from typing import Any

import msgspec

from buddyledger.clients.codebuddy.paths import ENGINE_KINDS
from buddyledger.usage import dialects
from buddyledger.usage.client import Format, Names, Reading
from buddyledger.usage.counts import UNKNOWN, Counts, read_credits
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import key_of, read_label, read_project, read_time, request_key
from buddyledger.usage.jsontext import decode
from buddyledger.usage.records import Observation, Purpose

_ABSENT = msgspec.Raw()


class _ProviderData(msgspec.Struct, rename="camel", gc=False):
    message_id: Any = None
    conversation_request_id: Any = None
    model: Any = None
    request_model_id: Any = None
    agent: Any = None
    is_sub_agent: Any = None
    raw_usage: dict[str, Any] | None = None
    usage: msgspec.Raw = _ABSENT


class _Message(msgspec.Struct, gc=False):
    usage: msgspec.Raw = _ABSENT


class _Line(msgspec.Struct, rename="camel", gc=False):
    """The fields that are read. Content is skipped by the decoder and never becomes an object."""

    type: Any = None
    id: Any = None
    timestamp: Any = None
    status: Any = None
    role: Any = None
    session_id: Any = None
    cwd: Any = None
    provider_data: _ProviderData | None = None
    message: _Message | str | None = None


_LINE = msgspec.json.Decoder(_Line)
_USAGE: msgspec.json.Decoder[dict[str, Any] | None] = msgspec.json.Decoder(dict[str, Any] | None)
_NO_DATA = _ProviderData()
_BILLED_TYPES = ("function_call", "message", "model-usage")


def _wants(names: Names) -> bool:
    return names[-1].endswith(".jsonl") and (len(names) <= 2 or "subagents" in names)


class _Reader:
    def __init__(self, reading: Reading, _: object) -> None:
        self._reading = reading
        names = reading.names
        self._file_session = names[-1].removesuffix(".jsonl")
        self._root_session = names[1] if len(names) > 3 else None
        self._product = reading.root.product
        self._written_labels: object = None
        self._labels: tuple[Any, ...] = ()

    def take(self, text: bytes) -> None:
        line = decode(_LINE, text)
        data = line.provider_data or _NO_DATA
        if line.type == "credit-usage":
            raise InvalidRecord("credit_usage", "a credit-usage line is left out of the totals")
        if data.raw_usage or data.usage or line.message:
            # Another type of line counts only under an id that keeps it from counting twice.
            billed = line.type in _BILLED_TYPES or (data.message_id and data.raw_usage)
            if billed and line.role != "user" and (usage := _richest_usage(line, data)):
                self._reading.keep(self._observe(line, data, *usage))

    def _observe(
        self, line: _Line, data: _ProviderData, counts: Counts, total: int | None
    ) -> Observation:
        if line.status is not None and line.status != "completed":
            raise InvalidRecord("unfinished", "the reply is not completed")
        at = read_time(line.timestamp, "timestamp")
        session, *labels = self._read_labels(line, data)
        if request_id := read_label(data.message_id):
            key = request_key(request_id, session)
        else:
            request_id = read_label(line.id)
            key = key_of("line", session, request_id or (at, counts.totals))
        return Observation(
            "transcript",
            key,
            at,
            # The client writes zeros when the provider sent no usage.
            counts if counts.input_tokens or counts.output_tokens else UNKNOWN,
            total,
            read_credits(data.raw_usage.get("credit")) if data.raw_usage else None,
            request_id,
            *labels,
        )

    def _read_labels(self, line: _Line, data: _ProviderData) -> tuple[Any, ...]:
        """The line's own session, then an observation's fields from the product to the project."""
        written: tuple[Any, ...] = (
            line.session_id,
            data.model,
            data.request_model_id,
            data.agent,
            line.cwd,
        )
        written += (data.conversation_request_id, data.is_sub_agent)
        if written != self._written_labels:  # They rarely change within a turn.
            session = read_label(line.session_id) or self._file_session
            purpose: Purpose = "main"
            if data.agent == "compact":
                purpose = "compaction"
            elif self._root_session or data.is_sub_agent:
                purpose = "subagent"
            self._written_labels = written
            self._labels = (
                *(session, self._product, None),
                *(read_label(data.model), read_label(data.request_model_id), None),
                *(self._root_session or session, read_label(data.conversation_request_id)),
                *(read_label(data.agent), purpose, read_project(line.cwd)),
            )
        return self._labels


def _richest_usage(line: _Line, data: _ProviderData) -> tuple[Counts, int | None] | None:
    """A line states its usage up to three times. They are never added."""
    raw = data.raw_usage
    if raw and ("prompt_tokens" in raw or "completion_tokens" in raw):
        return dialects.OPENAI_CHAT.read(raw)
    restated = decode(_USAGE, data.usage) if data.usage else None
    message = line.message
    brief = decode(_USAGE, message.usage) if type(message) is _Message and message.usage else None
    readings = [
        dialect.read(usage)
        for dialect, usage in (
            (dialects.CLIENT_USAGE, raw),
            (dialects.CLIENT_USAGE, restated),
            (dialects.CLIENT_MESSAGE, brief),
        )
        if usage
    ]
    if not readings:
        return None
    counts, total = max(
        readings, key=lambda r: (bool(r[0].total_tokens), bool(r[0].cache_read_tokens))
    )
    return without_false_zero(counts), total


def without_false_zero(counts: Counts) -> Counts:
    """In its restatements the client writes a cache read of 0 where it did not understand one."""
    if counts.cache_read_tokens == 0:
        return msgspec.structs.replace(counts, cache_read_tokens=None)
    return counts


FORMAT = Format(
    "transcript", "transcript", "transcript", ENGINE_KINDS, "projects", _wants, "lines", _Reader
)
