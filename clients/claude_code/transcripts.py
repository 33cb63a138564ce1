"""Transcripts: `projects/<slug>/<session>.jsonl`, and each subagent's `agent-<id>.jsonl`."""

import os
import re
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from buddyledger.clients.claude_code import lines, paths
from buddyledger.clients.claude_code.counts import read_usage
from buddyledger.clients.claude_code.lines import Line, Message
from buddyledger.clients.claude_code.names import PRODUCT, identify_request
from buddyledger.clients.claude_code.replies import Ids, Reply, has_own_id, identify
from buddyledger.clients.claude_code.totals import Place, Totals
from buddyledger.sdk import (
    MAX_RECORD_BYTES,
    MAX_TOOLS,
    UNKNOWN,
    Counts,
    Format,
    InvalidRecord,
    Observation,
    Purpose,
    Reading,
    decode,
    read_branch,
    read_first_folder,
    read_label,
    read_terms,
    read_timestamp,
    read_tools,
    read_workplace,
)

_NOTICE = "<synthetic>"  # The model of the client's own messages.
_WARM_UP = msgspec.Raw(b'"Warmup"')
_AGENT_ID = re.compile(r"[\w-]{1,128}", re.ASCII)
_MAX_EARLY = 4  # Each early result makes every pass over the session read a subagent's file.
_SIDE_QUESTION = "agent-aside_question-"  # How the name of a `/btw`'s file begins.


class _LastCounts(msgspec.Struct, array_like=True):
    """What a subagent's result says of its last call."""

    agent_id: str
    timestamp: str
    counts: Counts


class _State(msgspec.Struct, omit_defaults=True):
    first_folder: str | None = None
    turn_id: str | None = None
    original_turn_id: str | None = None  # A fork gives the lines that it copies a new one.
    asked_at: str | None = None
    compacted_at: str | None = None
    # A file that has lost its first lines may be a fork's, whose totals hold its parent's.
    is_whole: bool | None = None
    is_warm_up: bool = False
    is_forked_agent: bool = False  # Its file opens with a copy of the reply that launched it.
    reply: Reply | None = None
    branch: str | None = None
    totals: Totals = msgspec.field(default_factory=Totals)
    # Results whose call was not yet in the subagent's file, as while a home is being synced.
    early: list[_LastCounts] = []


class _AgentResult(msgspec.Struct, rename="camel"):
    agent_id: str
    usage: dict[str, Any]


_AGENT_RESULT = msgspec.json.Decoder(_AgentResult)


class _Reader:
    def __init__(self, reading: Reading, state: _State) -> None:
        self._reading, self._state = reading, state
        # What this pass has kept of the latest reply, and the usage that it was read from.
        self._kept: Observation | None = None
        self._usage = lines.ABSENT
        self._is_side_question = os.path.basename(reading.path).startswith(_SIDE_QUESTION)
        early, state.early = state.early, []
        for last in early:
            self._complete(last)

    def take(self, text: bytes) -> None:
        line, state = decode(lines.LINE, text), self._state
        if state.first_folder is None and line.cwd:
            state.first_folder = read_first_folder(line.cwd, self._reading, "subagents")
        # An `api-request-blob` line has a message too, but is no link in the chain of parents.
        if state.is_whole is None and (line.uuid or line.type in ("user", "assistant")):
            state.is_whole = not line.parent_uuid
        if line.type == "assistant":
            message = line.message
            if type(message) is Message and message.usage and message.model != _NOTICE:
                self._take_assistant(line, message)
        elif line.type == "user":
            self._take_user(line)
        elif line.subtype == "compact_boundary":
            state.compacted_at = read_label(line.timestamp)
            state.totals.note_compaction(state.compacted_at)
        elif line.type == "fork-context-ref":
            state.is_forked_agent = True
        elif line.type == "cost-state" and state.is_whole:
            self._take_total(text)

    def _take_total(self, text: bytes) -> None:
        state = self._state
        replied_at = state.reply.observed_at if state.reply else 0
        place = Place(state.first_folder, state.branch, state.asked_at, replied_at)
        state.totals.take(text, self._reading, place)

    def _take_user(self, line: Line) -> None:
        state = self._state
        if state.asked_at is None and line.is_sidechain and type(line.message) is Message:
            state.is_warm_up = line.message.content == _WARM_UP
        state.asked_at = read_label(line.timestamp)
        if state.totals.open:
            state.totals.note_prompt(line.timestamp, self._reading)
        if turn_id := read_label(line.prompt_id):
            if line.turn_prompt_id or turn_id != state.turn_id:
                state.original_turn_id = read_label(line.turn_prompt_id)
            state.turn_id = turn_id
        if reply := state.reply:
            reply.answered = True
            # The versions that write `requestRef` also write every call's final counts.
            if line.tool_use_result and not reply.ids[0]:
                self._take_agent_result(line)

    def _take_assistant(self, line: Line, message: Message) -> None:
        ids = read_label(line.request_ref), read_label(line.request_id), read_label(message.id)
        reply, kept = self._state.reply, self._kept
        if (
            reply is None
            or kept is None
            or (ids, message.usage, message.stop_reason)
            != (reply.ids, self._usage, reply.stop_reason)
            or (reply.answered and not ids[0])
            or not any(ids)
        ):
            self._take_usage(line, message, ids)
        elif self._note_tools(reply, message):
            kept.tools = read_tools(reply.tools)  # Tools are no part of an observation's id.

    def _take_usage(self, line: Line, message: Message, ids: Ids) -> None:
        usage = decode(lines.USAGE, message.usage)
        if usage is None:
            return
        if self._is_zeroed_copy(line, usage):
            self._state.totals.note_copy(line.timestamp, line.copied_from)
            return
        stop_reason = read_label(message.stop_reason)
        split = read_usage(usage, stop_reason)
        counts, earlier = split.reply.counts, self._kept
        reply = self._reply_of(line, ids, counts)
        self._note_tools(reply, message)
        reply.counts, reply.stop_reason, self._usage = counts, stop_reason, message.usage
        call = self._observe(line, reply, split.model or read_label(message.model))
        call.tier, call.region, call.searches = read_terms(usage)
        if (shares_key := self._shares_key_with_original(call, ids)) is not None:
            if shares_key:
                return
            call.doubt = "repeat"
        if (
            earlier
            and not split.side_calls
            and _identifying_fields(earlier) == _identifying_fields(call)
        ):
            earlier.tools, earlier.doubt = call.tools, call.doubt
            earlier.tier, earlier.region, earlier.searches = call.tier, call.region, call.searches
        else:
            self._kept = call
            lines.keep_call(call, split, self._reading)

    def _shares_key_with_original(self, call: Observation, ids: Ids) -> bool | None:
        """Whether a subagent's copy of a session's reply has that reply's key. None if no copy."""
        if not self._is_side_question:
            opens_fork = self._state.is_forked_agent and not self._state.asked_at
            return has_own_id(ids) if opens_fork else None
        stated = call.counts.input_tokens
        originals = [
            original.call_key
            for original in self._session_calls.get(call.observed_at, ())
            if None in (stated, original.counts.input_tokens)
            or stated == original.counts.input_tokens
        ]
        return call.call_key in originals if originals else None

    @cached_property
    def _session_calls(self) -> dict[int, list[Observation]]:
        """The calls of the session's own transcript, by their times."""
        session = os.path.dirname(os.path.dirname(self._reading.path))
        found: dict[int, list[Observation]] = {}
        for call in _look_up(self._reading, f"{session}.jsonl").calls:
            found.setdefault(call.observed_at, []).append(call)
        return found

    def _is_zeroed_copy(self, line: Line, usage: dict[str, Any]) -> bool:
        """A fork repeats the last reply before a compaction after it, without its counts."""
        if usage.get("input_tokens") != 0 or usage.get("output_tokens") != 0:
            return False
        return bool(line.copied_from) or str(line.timestamp) < (self._state.compacted_at or "")

    def _reply_of(self, line: Line, ids: Ids, counts: Counts) -> Reply:
        state, (at, guessed) = self._state, read_timestamp(line.timestamp, self._reading)
        reply, is_reused = state.reply, False
        if reply and reply.ids == ids and any(ids):
            if ids[0] or identify_request(ids[1]) or not reply.is_followed_by(counts, at):
                return reply
            is_reused = True
        state.totals.note_reply(at, line.copied_from)
        state.branch = read_branch(line.git_branch)
        state.reply = Reply(ids, *identify(line, ids, state.asked_at, is_reused), at, guessed)
        return state.reply

    def _note_tools(self, reply: Reply, message: Message) -> bool:
        names = lines.tool_names(message)[: MAX_TOOLS - len(reply.tools)]
        reply.tools += names
        return bool(names)

    def _observe(self, line: Line, reply: Reply, model: str | None) -> Observation:
        state, original = self._state, line.copied_from
        session, thread_id = read_label(line.session_id), read_label(line.agent_id)
        purpose: Purpose = "subagent" if thread_id or line.is_sidechain else "main"
        folder, project = read_workplace(line.cwd, state.first_folder)
        is_provisional = reply.stop_reason is None and reply.counts.output_tokens is not None
        return Observation(
            "transcript",
            reply.key,
            reply.observed_at,
            reply.counts,
            request_id=reply.ids[1] or reply.ids[2],
            product=PRODUCT,
            model=model,
            requested_model=read_label(line.requested_model),
            session_id=original or session,
            thread_id=thread_id,
            copied_into=original and session,
            turn_id=(original and state.original_turn_id) or state.turn_id,
            agent="warmup" if state.is_warm_up else read_label(line.attribution_agent),
            purpose="background" if state.is_warm_up else purpose,
            project=project,
            folder=folder,
            tools=read_tools(reply.tools) if reply.tools else None,
            branch=state.branch,
            id_kind=reply.id_kind,
            time_guessed=reply.time_guessed,
            doubt="provisional" if is_provisional else None,
        )

    def _take_agent_result(self, line: Line) -> None:
        """Complete a subagent's last call, whose own lines may lack the final counts.

        The tool's result repeats those counts but names no call, so the key is looked up in the
        subagent's file.
        """
        try:
            result = decode(_AGENT_RESULT, line.tool_use_result)
            counts = read_usage(result.usage).reply.counts
        except InvalidRecord:
            return  # Another tool's result.
        if counts.output_tokens is not None and _AGENT_ID.fullmatch(result.agent_id):
            self._complete(_LastCounts(result.agent_id, read_label(line.timestamp) or "~", counts))

    def _complete(self, last: _LastCounts) -> None:
        call = _last_call(self._reading, last.agent_id, last.timestamp)
        if call and call.doubt != "repeat" and _completes(last.counts, call):
            self._reading.keep(replace(call, counts=last.counts, doubt=None, format="agent result"))
        elif call is None or call.counts.input_tokens != last.counts.input_tokens:
            self._state.early = [*self._state.early, last][-_MAX_EARLY:]


def _identifying_fields(call: Observation) -> tuple[object, ...]:
    return call.call_key, call.counts, call.model, call.session_id, call.copied_into


def _completes(counts: Counts, call: Observation) -> bool:
    """Whether these are the final counts of a call that its own lines left unfinished."""
    stated = call.counts
    if stated == UNKNOWN:
        return call.tools is None  # Otherwise the file does not have the last reply yet.
    is_open = stated.output_tokens is None or call.doubt is not None
    has_more = (counts.output_tokens or 0) > (stated.output_tokens or 0)
    return is_open and has_more and counts.input_tokens == stated.input_tokens


class _Lookup:
    """A `Reading` that only collects another file's calls. That file's own pass stores them."""

    def __init__(self, parent: Reading, path: str) -> None:
        self.path, self.root, self.names, self.line = path, parent.root, parent.names, parent.line
        self.context = parent.context
        self.calls: list[Observation] = []

    def keep(self, observation: Observation) -> None:
        self.calls.append(observation)

    def keep_window(self, reading: object) -> None:
        pass

    def skip(self, error: InvalidRecord) -> None:
        pass


class _LookupReader(_Reader):
    """Reads a file's own replies, without following its subagents' results or its totals."""

    def _take_agent_result(self, line: Line) -> None:
        pass

    def _take_total(self, text: bytes) -> None:
        pass


def _look_up(parent: Reading, path: str, until: str = "~") -> _Lookup:
    """Read a transcript up to its first user's line that is later than `until`."""
    lookup, state = _Lookup(parent, path), _State()
    reader = _LookupReader(lookup, state)
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as stream:
            while (state.asked_at or "") <= until and (text := stream.readline(MAX_RECORD_BYTES)):
                with suppress(InvalidRecord):
                    reader.take(text)
    return lookup


def _last_call(parent: Reading, agent_id: str, until: str) -> Observation | None:
    """A subagent's last call up to `until`. If it was resumed, its file has later ones too."""
    beside = os.path.dirname(parent.path)
    for folder in (os.path.join(parent.path.removesuffix(".jsonl"), "subagents"), beside):
        if calls := _look_up(parent, os.path.join(folder, f"agent-{agent_id}.jsonl"), until).calls:
            return calls[-1]
    return None


FORMAT = Format(
    name="transcript",
    source="transcript",
    noun="transcript",
    kinds=(paths.ROOT.name,),
    folder="projects",
    wants=paths.is_transcript,
    layout="lines",
    reader=_Reader,
    state=_State,
    enters=paths.holds_calls,
    session=paths.session_of,
    version=2,
)
