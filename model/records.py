"""The records that pass between the folders. Times are epoch milliseconds in UTC."""

from typing import Literal, get_args

import msgspec
from msgspec.structs import astuple

from buddyledger.model.counts import UNKNOWN, Counts
from buddyledger.model.errors import InvalidRecord
from buddyledger.model.keys import digest
from buddyledger.model.windows import WindowReading

# In the default order of trust.
Source = Literal["transcript", "response", "trace", "log", "span", "ide"]
SOURCES: tuple[Source, ...] = get_args(Source)
TELEMETRY: tuple[Source, ...] = ("log", "span")
Status = Literal["ok", "error", "cancelled"]
Purpose = Literal["main", "subagent", "compaction", "background"]
# What a record's counts cover: one call, or the total of a turn or of a session.
Grain = Literal["call", "turn", "session"]
# Why a record does not count unless another record of its call does: how it overlaps the others
# has never been checked, it is not known to be billed, or it repeats what its client reports.
LeftOut = Literal["unpaired", "warm_up", "repeat"]
# A provisional record counts, but was written before its stream ended, so others know better.
Doubt = Literal[LeftOut, "provisional"]
# Providers' response ids, which a client, a gateway and a saved response may all state.
RESPONSE_IDS = "response"
# The format of a call that a buddyledger sent on as a GenAI span.
FORWARDED_CALL = "forwarded call"
# These never leave the machine.
LOCAL_FIELDS = ("path", "folder", "tools")


class Observation(msgspec.Struct, gc=False, array_like=True, omit_defaults=True):
    """What one record said about one call or one turn. This is the allow-list.

    The inbox depends on the order of these fields and of the counts: add only at the end.
    """

    source: Source  # Its rank, and the name by which users switch it off.
    call_key: str  # Equal for records that name the same call.
    observed_at: int  # The record's own time.
    counts: Counts = UNKNOWN
    reported_total: int | None = None
    credits: float | None = None
    request_id: str | None = None
    product: str | None = None
    host_app: str | None = None
    model: str | None = None
    requested_model: str | None = None
    provider: str | None = None
    session_id: str | None = None  # The root session.
    turn_id: str | None = None
    agent: str | None = None
    purpose: Purpose | None = None
    project: str | None = None
    user_id: str | None = None
    machine: str | None = None
    attributes: str | None = None  # The chosen resource attributes, as a JSON object.
    started_at: int | None = None
    ended_at: int | None = None
    first_token_ms: int | None = None
    status: Status | None = None
    span: str | None = None  # Trace id, span id and kind.
    file_key: str | None = None  # A hash of the machine and the path of its file.
    line: int | None = None
    revision: int = 0  # How often that file had been rewritten.
    path: str | None = None
    observation_id: str = ""
    sender: str | None = None  # The user whose token delivered it.
    arrival: int = 0  # Its number in the store.
    forwarded: bool = False  # By another buddyledger.
    client: str | None = None  # The coding agent that wrote it, unless another program did.
    format: str = ""  # Two records of one client in one format are never paired.
    id_kind: str | None = None  # Whose id made the key. Two ids of one kind are never paired.
    grain: Grain = "call"
    thread_id: str | None = None  # A subagent's own session.
    copied_into: str | None = None  # The fork that holds this copy of another session's record.
    family: str | None = None  # Equal for records of one trace, which share their session and turn.
    doubt: Doubt | None = None
    folder: str | None = None  # The session's working folder. `project` is its last name.
    tools: str | None = None  # The names of the tools that the call invoked, as a JSON list.
    time_guessed: bool = False  # Its own time was missing or bad, so `observed_at` may be far off.
    tier: str | None = None  # The service tier that it was billed in, such as `priority`.
    region: str | None = None  # Where it ran, if that changes its price.
    searches: int | None = None  # The web searches that the provider made for it.
    branch: str | None = None  # It leaves the machine only if a setting says so.
    unowned: bool = False  # A relay delivered it for no user whom the hub knew.

    @property
    def known_machine(self) -> str | None:
        """`machine`, unless a client exported it directly: its own sidecar may have another id."""
        return None if self.source in TELEMETRY and not self.forwarded else self.machine

    @property
    def record(self) -> tuple[str | None, ...]:
        """A key that the versions of one record share, among the observations of one call."""
        return self.source, self.format, self.span or self.session_id, self.copied_into

    def seal(self) -> "Observation":
        """Set `observation_id`. Call this once the fields of `_Identity` are set."""
        identity = _Identity(
            self.source,
            self.call_key,
            self.machine,
            self.span or self.session_id,
            self.copied_into,
            self.product,
            self.model,
            self.requested_model,
            self.status,
            self.started_at,
            self.ended_at,
            self.credits,
            *astuple(self.counts),
        )
        self.observation_id = digest(_encode(identity))
        return self


class _Identity(msgspec.Struct, gc=False, omit_defaults=True):
    """What makes two observations differ. It is hashed by name, without what is unknown.

    So a new field changes no stored id. The place where a record was read is no part of it, and
    neither are the labels that a later reading may fill in or correct.
    """

    source: str
    call_key: str
    machine: str | None = None
    scope: str | None = None
    copied_into: str | None = None
    product: str | None = None
    model: str | None = None
    requested_model: str | None = None
    status: str | None = None
    started_at: int | None = None
    ended_at: int | None = None
    credits: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    input_audio_tokens: int | None = None
    reasoning_tokens: int | None = None
    output_audio_tokens: int | None = None
    accepted_prediction_tokens: int | None = None
    rejected_prediction_tokens: int | None = None


_encode = msgspec.msgpack.Encoder().encode


class Call(msgspec.Struct, gc=False):
    """The reconciled truth about one call, or what is left of a turn."""

    call_id: str
    call_key: str
    started_at: int
    time_guessed: bool
    duration_ms: int | None
    first_token_ms: int | None
    status: Status
    counts: Counts
    credits: float | None
    grain: Grain
    sources: str
    match: str
    conflict: bool
    claimed_tokens: int | None  # What adding up its records would give.
    sender: str | None
    left_out: LeftOut | Literal["copy"] | None  # Why it is not counted.
    # From here to `attributes` are the `LABELS`, which an observation has under the same names.
    request_id: str | None
    product: str | None  # Always set once it is merged.
    host_app: str | None
    model: str | None
    requested_model: str | None
    provider: str | None
    tier: str | None
    region: str | None
    searches: int | None
    session_id: str | None
    thread_id: str | None
    turn_id: str | None
    agent: str | None
    purpose: Purpose | None
    project: str | None
    folder: str | None
    branch: str | None
    tools: str | None
    user_id: str | None
    machine: str | None
    attributes: str | None
    paired_keys: str | None = None  # The keys of the records paired with it, with spaces between.
    generation_key: str | None = None  # The one among them that is a trace file's.

    @property
    def counted(self) -> bool:
        return self.left_out is None

    @property
    def partners(self) -> list[str]:
        return self.paired_keys.split() if self.paired_keys else []

    @property
    def keys(self) -> list[str]:
        """The keys of all its records, its own first."""
        return [self.call_key, *self.partners]


_FIELDS = Call.__struct_fields__
LABELS = _FIELDS[_FIELDS.index("request_id") : _FIELDS.index("attributes") + 1]


class Diagnostic(msgspec.Struct, frozen=True, gc=False):
    """Why something was skipped, and where. It never quotes content."""

    code: str
    message: str
    path: str | None = None
    line: int | None = None

    @classmethod
    def of(cls, error: InvalidRecord, path: str, line: int | None = None) -> "Diagnostic":
        return cls(error.code, str(error), path, line)


# A file's stamp, its root's kind and its reader's version. If one differs, the file is read.
FileState = tuple[str, str, int]


class Cursor(msgspec.Struct, gc=False):
    """How far a file has been read."""

    path: str
    stamp: str = ""  # Size and times when it was last read to its end.
    position: int = 0
    line: int = 0
    fingerprint: str = ""  # Of the file up to `position`, to notice a replacement.
    revision: int = 0
    memory: str = ""  # What the format's reader needs to go on.
    kind: str = ""  # Of the root that it was read under.
    reader_version: int = 1  # The `Format.version` that read it.

    @property
    def state(self) -> FileState:
        return self.stamp, self.kind, self.reader_version


class Batch(msgspec.Struct, omit_defaults=True):
    """What one transaction takes in."""

    observations: list[Observation] = []
    diagnostics: list[Diagnostic] = []
    cursors: list[Cursor] = []
    # Path to line number: the file's diagnostics after that line, or without one, are outdated.
    reread: dict[str, int] = {}
    windows: list[WindowReading] = []

    def extend(self, other: "Batch") -> None:
        self.observations += other.observations
        if other.reread and self.diagnostics:
            self.diagnostics = [d for d in self.diagnostics if not other._outdates(d)]
        self.diagnostics += other.diagnostics
        self.cursors += other.cursors
        self.windows += other.windows
        for path, line in other.reread.items():
            self.reread.setdefault(path, line)

    def _outdates(self, diagnostic: Diagnostic) -> bool:
        after = self.reread.get(diagnostic.path or "")
        return after is not None and (diagnostic.line is None or diagnostic.line > after)

    def __len__(self) -> int:
        return len(self.observations) + len(self.diagnostics) + len(self.cursors) + len(self.reread)
