"""Rollouts: one file of lines for each thread, in `sessions` or `archived_sessions`."""

import re
import zlib

import msgspec
from msgspec.structs import replace

from buddyledger.clients.codex import paths
from buddyledger.clients.codex.lines import LINE, USAGE, Payload, member, type_of
from buddyledger.clients.codex.replies import Exchange
from buddyledger.clients.codex.threads import Thread, created_at, owner_of, read_thread
from buddyledger.clients.codex.totals import RunningTotal
from buddyledger.clients.codex.windows import read_windows
from buddyledger.sdk import (
    GLOBAL_ID_LENGTH,
    RESPONSE_IDS,
    BadDetail,
    Format,
    InvalidRecord,
    Observation,
    Reading,
    Usage,
    decode,
    file_time,
    key_of,
    read_iso_time,
    read_label,
    read_tier,
    read_workplace,
    request_key,
    unknown_if_zero,
)

NAME = "rollout"
_MAX_LINEAGE = 256
# The oldest version that is known to write a record for every call.
_WRITES_RECORDS = [0, 177]


class _Turn(msgspec.Struct, omit_defaults=True):
    id: str | None = None  # The oldest clients write none.
    root: str | None = None  # The user's turn that a subagent works for.
    has_records: bool = False  # One client runs a whole turn, so its totals then add nothing.


class _State(msgspec.Struct, omit_defaults=True):
    lineage: list[Thread] = []  # The file's own thread, then those that it was forked from.
    forked_from: str | None = None
    is_trimmed: bool = False  # The file has lost its first lines.
    inherits_total: bool = False  # It starts from its parent's total, and has not stated it yet.
    writes_records: bool = False
    first_folder: str | None = None
    folder: str | None = None
    model: str | None = None
    turn: _Turn | None = None
    time: int | None = None
    running: RunningTotal = msgspec.field(default_factory=RunningTotal)
    exchange: Exchange = msgspec.field(default_factory=Exchange)
    windows_sum: int = 0  # A checksum of the windows that were last stated.
    latest: Observation | None = None  # The next lines may show that it was a compaction.


class _Reader:
    def __init__(self, reading: Reading, state: _State) -> None:
        self._reading, self._state = reading, state
        self._bad_time: InvalidRecord | None = None

    def take(self, text: bytes) -> None:
        line = decode(LINE, text)
        if (payload := line.payload) is None:
            return
        at = self._time(line.timestamp)
        match payload.type if line.type == "event_msg" else line.type:
            case "response_item":
                self._take_item(payload, at)
            case "item_completed":
                self._take_item_times(payload, at)
            case "token_count":
                before = self._state.running.total
                self._take_total(payload, at)
                self._take_windows(payload, at, after_call=self._state.running.total != before)
            case "token_usage_record":
                self._take_record(payload, at)
            case "task_started" | "turn_started" | "turn_context":
                self._take_turn(payload, at)
            case "session_meta":
                self._take_thread(payload)
            case "thread_settings_applied":
                self._take_settings(payload)
            case "compacted":
                self._take_compaction(payload, at)
            case "raw_response_completed" if payload.guardian:
                self._take_approval_review(payload, at)

    def _time(self, stated: object) -> int:
        """A line's time. A bad one gives way to the last good one, or to the file's."""
        state = self._state
        try:
            state.time, self._bad_time = read_iso_time(stated, "timestamp"), None
        except InvalidRecord as error:
            self._bad_time = error
        return state.time or file_time(self._reading.path)

    def _take_thread(self, meta: Payload) -> None:
        state, thread = self._state, read_thread(meta, self._reading.names[-1])
        if not state.lineage:
            state.first_folder = read_workplace(meta.cwd).folder
            state.forked_from = read_label(meta.forked_from_id)
            state.inherits_total = bool(meta.history_base)
            version = re.findall(r"[0-9]+", read_label(meta.cli_version) or "")
            state.writes_records = list(map(int, version)) >= _WRITES_RECORDS
        if len(state.lineage) < _MAX_LINEAGE and all(t.id != thread.id for t in state.lineage):
            state.lineage.append(thread)

    def _take_settings(self, event: Payload) -> None:
        """Note a thread's tier. A fork's copy of the event names the thread that it applied to."""
        thread = self._owner(None, read_label(event.thread_id))
        thread.tier = read_tier(member(event.thread_settings, "service_tier"))

    def _take_turn(self, context: Payload, at: int) -> None:
        state, turn_id = self._state, read_label(context.turn_id)
        if state.turn is None or turn_id not in (None, state.turn.id):
            state.turn, state.exchange, state.latest = _Turn(turn_id), Exchange(), None
            state.running.hold()
        state.turn.root = read_label(context.root_turn_id) or state.turn.root
        state.model = read_label(context.model) or state.model
        state.folder = read_workplace(context.cwd).folder or state.folder
        state.exchange.note_input(at)

    def _take_item(self, item: Payload, at: int) -> None:
        state, kind = self._state, read_label(item.type) or ""
        if kind == "web_search_call":
            state.exchange.note_search(at, type_of(item.action))
        elif kind.endswith("_call"):
            state.exchange.note_output(at, read_label(item.name) or kind.removesuffix("_call"))
        elif kind == "reasoning" or item.role == "assistant":
            state.exchange.note_output(at)
        else:
            state.exchange.note_input(at)

    def _take_item_times(self, event: Payload, at: int) -> None:
        if type_of(event.item) in ("Reasoning", "AgentMessage"):
            self._state.exchange.note_output(at, began=event.started_at_ms)

    def _take_record(self, record: Payload, at: int) -> None:
        state, usage = self._state, _read_usage(record.usage)
        turn = state.turn = state.turn or _Turn()
        turn_id = read_label(record.turn_id) or turn.id
        thread = self._owner(turn_id, read_label(record.thread_id))
        response_id = read_label(record.response_id)
        # Some servers give every response the same short id. The turn's total tells those apart.
        so_far = member(record.turn_token_usage, "total_tokens")
        scope = key_of(turn_id or thread.id, so_far, *usage.counts.totals)
        key = request_key(response_id or "", scope)
        call = self._observe(key, at, usage, thread, turn_id)
        call.request_id, call.model = response_id, read_label(record.model) or call.model
        call.turn_id = read_label(record.root_turn_id) or call.turn_id
        if len(response_id or "") >= GLOBAL_ID_LENGTH:
            call.id_kind = RESPONSE_IDS
        turn.has_records, state.running.recorded = True, usage.counts.totals
        state.exchange.finish(call, timed=not (call.copied_into or self._bad_time), ended_at=at)
        self._keep(call)

    def _take_total(self, event: Payload, at: int) -> None:
        state = self._state
        if event.info is None:
            return
        if type(event.info) is not dict:
            raise InvalidRecord("bad_shape", "the info of token_count is not an object")
        is_first = not state.running.total
        usage, turn = state.running.advance(event.info), state.turn
        inherited, state.inherits_total = state.inherits_total, False
        if inherited and (state.writes_records or state.exchange.reply is None):
            usage = None  # It repeats the parent's last call.
        if state.forked_from and turn is None:
            usage = None  # A copy that begins within a turn, so nothing ties it to its original.
        if usage is None or (turn and turn.has_records):
            state.exchange.drop_cut_reply()
            return
        turn_id = turn.id if turn else None
        thread = self._owner(turn_id)
        # A copy keeps the turn and the total. Without a proper turn id, it keeps the first thread.
        is_global = len(turn_id or "") >= GLOBAL_ID_LENGTH
        key = key_of(NAME, turn_id if is_global else state.lineage[-1].id, *state.running.mark)
        call = self._observe(key, at, usage, thread, turn_id if is_global else None)
        if call.copied_into:
            call.format = "copied total"  # An older client's copy lacks the record, so they pair.
        elif state.is_trimmed and (is_first or not is_global):
            # The lost lines had its turn, or the total that it repeats. So it pairs by its counts
            # with what was read before, in whichever thread.
            call.format, call.session_id, call.copied_into = "trimmed total", None, thread.id
        first_key = state.running.first_key(replied=state.exchange.reply is not None)
        if first_key is not None:
            if not (first_key and key.startswith(first_key)):
                self._reading.keep(replace(call, doubt="repeat"))
            return
        state.running.note_key(key)
        if is_global:  # Clients older than turn ids may write a reply's lines after its usage.
            timed = not (call.copied_into or self._bad_time)
            state.exchange.finish(call, timed=timed, ended_at=None)
        self._keep(call)

    def _take_windows(self, event: Payload, at: int, *, after_call: bool) -> None:
        """Keep the subscription's windows, if they are a new reading.

        A fork's copy, and a repeat without a call, state an old reading under a new time.
        """
        state, turn = self._state, self._state.turn
        stated_before, state.windows_sum = state.windows_sum, zlib.crc32(event.rate_limits)
        if self._bad_time or (state.windows_sum == stated_before and not after_call):
            return
        is_own = not state.forked_from or (turn and self._owner(turn.id) is state.lineage[0])
        for reading in read_windows(event.rate_limits, at) if is_own else ():
            self._reading.keep_window(reading)

    def _take_compaction(self, compacted: Payload, at: int) -> None:
        state = self._state
        call, state.latest = state.latest, None
        state.exchange.note_input(at)
        if call is None:
            return
        if response_id := read_label(compacted.compaction_response_id):
            wrote_it = response_id == call.request_id
        else:
            # The summary is empty if the server made it, and then its usage is in no line.
            wrote_it = len(compacted.message) > len("null") and not call.tools
        if wrote_it:
            self._reading.keep(replace(call, purpose="compaction"))

    def _take_approval_review(self, event: Payload, at: int) -> None:
        """Keep the parent's repeat of a reviewer's call, since that one's rollout may be gone."""
        response_id = read_label(event.response_id) or ""
        if len(response_id) < GLOBAL_ID_LENGTH or event.token_usage is None:
            return
        turn_id = read_label(member(event.guardian, "parent_turn_id"))
        usage, key = _read_usage(event.token_usage), request_key(response_id, "")
        call = replace(
            self._observe(key, at, usage, self._owner(turn_id), turn_id),
            request_id=response_id,
            model=read_label(member(event.guardian, "model")),
            # The log record names only the reviewer's thread, and would not pair across sessions.
            session_id=None,
            thread_id=None,
            agent="guardian",
            tier=None,
            purpose="subagent",
            format="approval review",
            id_kind=RESPONSE_IDS,
        )
        self._reading.keep(call)

    def _owner(self, turn_id: str | None, thread_id: str | None = None) -> Thread:
        state = self._state
        if not state.lineage:
            self._take_thread(Payload(id=thread_id))
            state.is_trimmed = True
        lineage = state.lineage
        if thread_id:
            return next((t for t in lineage if t.id == thread_id), Thread(thread_id, thread_id))
        if state.forked_from and len(lineage) == 1:
            lineage = [*lineage, Thread(state.forked_from, state.forked_from)]
        return owner_of(turn_id, lineage)

    def _observe(
        self, key: str, at: int, usage: Usage, thread: Thread, turn_id: str | None
    ) -> Observation:
        state = self._state
        if usage.bad_detail:
            self._reading.skip(usage.bad_detail)
        if self._bad_time:
            self._reading.skip(BadDetail(str(self._bad_time)))
        own = state.lineage[0].id
        is_copy = thread.id != own
        folder, project = read_workplace(state.folder, state.first_folder)
        return Observation(
            "transcript",
            key,
            (created_at(turn_id) if is_copy else None) or at,
            unknown_if_zero(usage.counts),
            usage.total,
            product=self._reading.root.product,
            host_app=thread.host_app,
            model=state.model,
            provider=thread.provider,
            session_id=thread.session,
            thread_id=None if thread.id == thread.session else thread.id,
            copied_into=own if is_copy else None,
            turn_id=(state.turn.root if state.turn else None) or turn_id,
            time_guessed=self._bad_time is not None,
            agent=thread.agent,
            purpose=thread.purpose,
            project=project,
            folder=folder,
            tier=thread.tier,
            branch=thread.branch,
        )

    def _keep(self, call: Observation) -> None:
        self._state.latest = replace(call)
        self._reading.keep(call)


def _read_usage(usage: object) -> Usage:
    if type(usage) is not dict:
        raise InvalidRecord("bad_shape", "the usage is not an object")
    return USAGE.read_leniently(usage)


_FORMAT = Format(
    name=NAME,
    source="transcript",
    noun="rollout",
    kinds=(paths.ROOT.name,),
    folder="",
    wants=paths.is_rollout,
    layout="lines",
    reader=_Reader,
    state=_State,
    may_follow=paths.may_follow,
    version=2,
)
FORMATS = (
    *(_FORMAT._replace(folder=folder) for folder in paths.FOLDERS),
    _FORMAT._replace(
        kinds=(paths.IDE_ROOT.name,),
        wants=paths.is_rollout_of_ide,
        enters=paths.leads_to_rollouts,
        watched=False,  # An IDE's caches are large, and change all the time.
    ),
)
