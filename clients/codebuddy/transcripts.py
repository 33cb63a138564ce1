"""Transcripts: `projects/<slug>/<session>.jsonl`, and subagents' under `<session>/subagents/`."""

import os
import re
from contextlib import suppress
from typing import Any

import msgspec

from buddyledger.clients.codebuddy import media
from buddyledger.clients.codebuddy.agents import PURPOSES
from buddyledger.clients.codebuddy.paths import ENGINE_KINDS, REQUEST_IDS
from buddyledger.clients.codebuddy.usage import richest_usage
from buddyledger.sdk import (
    MAX_TOOLS,
    OPENAI_CHAT,
    Counts,
    Format,
    InvalidRecord,
    Names,
    Observation,
    Purpose,
    Reading,
    decode,
    key_of,
    read_credits,
    read_first_folder,
    read_label,
    read_time,
    read_tools,
    read_workplace,
    request_key,
    unknown_if_zero,
)

_ABSENT = msgspec.Raw()
_BILLED_TYPES = ("function_call", "message", "model-usage")
_SUBAGENT_STAGE = "team:"
_TAIL_BYTES = 2**20
_SESSION_ID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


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
    name: Any = None
    timestamp: Any = None
    status: Any = None
    role: Any = None
    session_id: Any = None
    cwd: Any = None
    provider_data: _ProviderData | None = None
    message: _Message | str | None = None


class _Billing(msgspec.Struct, rename="camel"):
    stage_id: Any = None
    billing_usage: dict[str, Any] | None = None
    credit: Any = None
    model: Any = None
    member_name: Any = None


class _CreditLine(msgspec.Struct, rename="camel"):
    provider_data: _Billing = msgspec.field(default_factory=_Billing)


class _State(msgspec.Struct, omit_defaults=True):
    session: str | None = None  # The file's own session, which a fork's copied lines do not name.
    first_folder: str | None = None
    # With parallel tools, only the last of a call's lines has the usage.
    request_id: str | None = None
    tools: list[str] = []


_LINE = msgspec.json.Decoder(_Line)
_CREDIT_LINE = msgspec.json.Decoder(_CreditLine)
_NO_DATA = _ProviderData()


def _wants(names: Names) -> bool:
    return names[-1].endswith(".jsonl") and (len(names) <= 2 or "subagents" in names)


def _session_of(path: str, names: Names) -> str:
    return names[min(len(names) - 1, 1)].removesuffix(".jsonl")


class _Reader:
    def __init__(self, reading: Reading, state: _State) -> None:
        self._reading, self._state = reading, state
        self._file_name = reading.names[-1].removesuffix(".jsonl")
        self._root_session = reading.names[1] if len(reading.names) > 3 else None

    def take(self, text: bytes) -> None:
        state = self._state
        line = decode(_LINE, text)
        data = line.provider_data or _NO_DATA
        if state.first_folder is None:
            state.first_folder = read_first_folder(line.cwd, self._reading, "subagents")
        if line.type == "function_call":
            self._note_tool(read_label(data.message_id), read_label(line.name))
        elif line.type == "function_call_result" and line.name in media.TOOLS:
            self._take_charge(line, media.read_result(text))
        if line.type == "credit-usage":
            self._take_credit(line, decode(_CREDIT_LINE, text).provider_data)
        elif data.raw_usage or data.usage or line.message:
            # Another type of line counts only under an id that keeps it from counting twice.
            billed = line.type in _BILLED_TYPES or (data.message_id and data.raw_usage)
            brief = line.message.usage if type(line.message) is _Message else _ABSENT
            if (
                billed
                and line.role != "user"
                and (usage := richest_usage(data.raw_usage, data.usage, brief))
            ):
                self._reading.keep(self._observe(line, data, *usage))

    def _note_tool(self, request_id: str | None, name: str | None) -> None:
        state = self._state
        if request_id is None or request_id != state.request_id:
            state.request_id, state.tools = request_id, []
        if name and len(state.tools) < MAX_TOOLS:
            state.tools.append(name)

    def _observe(
        self, line: _Line, data: _ProviderData, counts: Counts, total: int | None
    ) -> Observation:
        if line.status is not None and line.status != "completed":
            raise InvalidRecord("unfinished", "the reply is not completed")
        at = read_time(line.timestamp, "timestamp")
        stated = read_label(line.session_id)
        own = self._own_session(stated)
        session, state = stated or own, self._state
        request_id = read_label(data.message_id)
        has_tools = line.type == "function_call" or (request_id and request_id == state.request_id)
        if request_id:
            key = request_key(request_id, session)
        else:
            request_id = read_label(line.id)
            key = key_of("line", session, request_id or (at, counts.totals))
        is_subagent = self._root_session or data.is_sub_agent
        purpose: Purpose = "subagent" if is_subagent else "main"
        folder, project = read_workplace(line.cwd, state.first_folder)
        agent = read_label(data.agent)
        return Observation(
            "transcript",
            key,
            at,
            unknown_if_zero(counts),
            total,
            read_credits(data.raw_usage.get("credit")) if data.raw_usage else None,
            request_id,
            self._reading.root.product,
            model=read_label(data.model),
            requested_model=read_label(data.request_model_id),
            session_id=self._root_session or session,
            thread_id=session if self._root_session and stated else None,
            copied_into=None if self._root_session or session == own else own,
            turn_id=read_label(data.conversation_request_id),
            agent=agent,
            purpose=PURPOSES.get(agent, purpose),
            project=project,
            folder=folder,
            tools=read_tools(state.tools) if has_tools else None,
            id_kind=REQUEST_IDS,
        )

    def _own_session(self, stated: str | None) -> str:
        """The session that this file belongs to: its name, or its last line's if it was renamed.

        `stated` cannot tell, because a fork begins with another session's lines.
        """
        state = self._state
        if stated == self._file_name:
            state.session = stated
        elif state.session is None:
            # A new fork has no line of its own yet, but the client has named it.
            is_named = self._root_session or _SESSION_ID.fullmatch(self._file_name)
            found = None if is_named else _last_session(self._reading.path)
            state.session = found or self._file_name
        return state.session

    def _take_charge(self, line: _Line, charge: media.Charge | None) -> None:
        if charge is None or not charge.credits:
            return
        data, at = line.provider_data or _NO_DATA, read_time(line.timestamp, "timestamp")
        stated = read_label(line.session_id)
        own = self._own_session(stated)
        folder, project = read_workplace(line.cwd, self._state.first_folder)
        observation = Observation(
            "transcript",
            charge.key(read_label(data.message_id) or at),
            at,
            Counts(0, 0),  # So it adds its credits, and is no model call.
            credits=charge.credits,
            product=self._reading.root.product,
            model=charge.model,
            session_id=self._root_session or stated or own,
            copied_into=None if self._root_session or stated in (None, own) else own,
            turn_id=read_label(data.conversation_request_id),
            agent=charge.tool,
            purpose="background",
            project=project,
            folder=folder,
            id_kind=REQUEST_IDS,  # So no span takes it for its own call.
        )
        self._reading.keep(observation)

    def _take_credit(self, line: _Line, billing: _Billing) -> None:
        """Read a `credit-usage` line, which bills a media tool or repeats a subagent's call."""
        stage, usage = read_label(billing.stage_id) or "", billing.billing_usage or {}
        credits = read_credits(usage.get("credit", billing.credit))
        if stage.startswith(media.STAGE):
            self._take_charge(line, media.read_stage(stage, credits))
            return
        if not stage.startswith(_SUBAGENT_STAGE):
            if credits or usage:
                raise InvalidRecord("credit_usage", "a credit-usage line names no call")
            return
        request_id = stage.removeprefix(_SUBAGENT_STAGE)
        counts, total = OPENAI_CHAT.read(usage)
        session = self._root_session or self._own_session(read_label(line.session_id))
        folder, project = read_workplace(line.cwd, self._state.first_folder)
        observation = Observation(
            "transcript",
            request_key(request_id, session),
            read_time(line.timestamp, "timestamp"),
            unknown_if_zero(counts),
            total,
            credits,
            request_id,
            self._reading.root.product,
            model=read_label(billing.model),
            session_id=session,
            agent=read_label(billing.member_name),
            purpose="subagent",
            project=project,
            folder=folder,
            format="credit line",
            id_kind=REQUEST_IDS,
        )
        self._reading.keep(observation)


def _last_session(path: str) -> str | None:
    with open(path, "rb") as stream:
        stream.seek(max(os.fstat(stream.fileno()).st_size - _TAIL_BYTES, 0))
        lines = stream.read(_TAIL_BYTES).split(b"\n")
    for text in reversed(lines):
        with suppress(InvalidRecord):
            if session := read_label(decode(_LINE, text).session_id):
                return session
    return None


FORMAT = Format(
    name="transcript",
    source="transcript",
    noun="transcript",
    kinds=ENGINE_KINDS,
    folder="projects",
    wants=_wants,
    layout="lines",
    reader=_Reader,
    state=_State,
    session=_session_of,
    version=2,
)
