"""When records without a common id are one call: the table that `dedupe` and the store share.

`dedupe` pairs by these rules. The store uses them to find the rows that a new record could pair
with, so the two cannot drift apart.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import msgspec

from buddyledger.model.fields import DAY_MS, EARLIEST_MS, LATEST_MS

CountName = Literal["input_tokens", "output_tokens"]
_INPUT: tuple[CountName, ...] = ("input_tokens",)
_OUTPUT: tuple[CountName, ...] = ("output_tokens",)
_HOUR_MS = 3_600_000
_ANY_DISTANCE_MS = LATEST_MS - EARLIEST_MS
Completeness = Literal["whole", "placeholder", "partial"]
# Two records of one call take their times at slightly different moments, or on two machines.
SLACK_MS = 2_000


class Kind(msgspec.Struct, frozen=True, array_like=True, cache_hash=True, gc=False):
    """All that decides which rules apply to a record. A store has few kinds.

    Tombstones hold a kind as an array of these fields: add only at the end, with a default.
    """

    client: str | None
    product: str | None  # Only if a file states it. Telemetry may not tell products apart.
    slots: frozenset[str]  # Its formats and kinds of id. A call has each at most once.
    counts: Completeness
    failed: bool
    has_session: bool
    repeats: bool = False  # It says again what its client reports elsewhere.
    time_guessed: bool = False


def completeness(input_tokens: int | None, output_tokens: int | None) -> Completeness:
    if input_tokens is None or output_tokens is None:
        return "partial"
    # A stream's first chunk states an output of 0 or 1, and some records keep that for good.
    return "whole" if output_tokens > 1 else "placeholder"


def format_slot(client: str | None, form: str) -> str:
    """The slot that a record of this format fills. No client stands for any other program."""
    return f"{client or ''}/{form}"


def is_other_programs(slot: str) -> bool:
    return slot.startswith("/")


class Rule(NamedTuple):
    """One way for two records to be one call. They pair one to one, the nearest ends first."""

    name: str  # As in `calls.match`.
    equal: tuple[CountName, ...]
    reach_ms: int  # How far apart their ends may be.
    times: Literal["any", "overlap", "within"]
    applies: Callable[[Kind, Kind], bool]

    def admits(self, a: Kind, b: Kind) -> bool:
        one_product = None in (a.product, b.product) or a.product == b.product
        return one_product and a.slots.isdisjoint(b.slots) and self.applies(a, b)


def _one_client(a: Kind, b: Kind) -> bool:
    return a.client is not None and a.client == b.client and not (a.repeats or b.repeats)


def _two_programs(a: Kind, b: Kind) -> bool:
    """Such as a client and a gateway. Two coding agents never make the same call."""
    return a.client is None or b.client is None


def _both_count(a: Kind, b: Kind) -> bool:
    return "partial" not in (a.counts, b.counts)


def _client_counts(a: Kind, b: Kind) -> bool:
    return _one_client(a, b) and _both_count(a, b)


def _program_counts(a: Kind, b: Kind) -> bool:
    return _two_programs(a, b) and _both_count(a, b)


def _client_lacks_output(a: Kind, b: Kind) -> bool:
    return _one_client(a, b) and (a.counts, b.counts) != ("whole", "whole")


def _client_lacks_counts(a: Kind, b: Kind) -> bool:
    return _one_client(a, b) and not _both_count(a, b) and not (a.failed or b.failed)


def _client_failed(a: Kind, b: Kind) -> bool:
    return _one_client(a, b) and not _both_count(a, b) and (a.failed or b.failed)


def _program_lacks_counts(a: Kind, b: Kind) -> bool:
    return _two_programs(a, b) and not _both_count(a, b) and a.failed == b.failed


def _one_session(a: Kind, b: Kind) -> bool:
    return _client_counts(a, b) and a.has_session and b.has_session


def _client_repeats(a: Kind, b: Kind) -> bool:
    return a.client is not None and a.client == b.client and a.repeats != b.repeats


def _client_repeats_counts(a: Kind, b: Kind) -> bool:
    return _client_repeats(a, b) and _both_count(a, b)


def _guessed_counts(a: Kind, b: Kind) -> bool:
    one_call = _client_counts(a, b) or _client_repeats_counts(a, b) or _program_counts(a, b)
    return one_call and (a.time_guessed or b.time_guessed)


def _guessed_lacks_output(a: Kind, b: Kind) -> bool:
    in_sessions = a.has_session and b.has_session
    return _client_lacks_output(a, b) and in_sessions and (a.time_guessed or b.time_guessed)


_GUESSED_TIME = Rule("counts", _INPUT + _OUTPUT, _ANY_DISTANCE_MS, "any", _guessed_counts)
_WITHIN_CLIENT = Rule("counts", _INPUT + _OUTPUT, 7 * DAY_MS, "any", _client_counts)
_ACROSS_PROGRAMS = Rule("counts", _INPUT + _OUTPUT, _HOUR_MS, "overlap", _program_counts)
RULES = (
    _WITHIN_CLIENT,
    _WITHIN_CLIENT,  # Again, for a third record without a common id: a log beside two files.
    _ACROSS_PROGRAMS,
    _ACROSS_PROGRAMS,  # Again, for a third program: an instrumentation beside the gateway.
    _GUESSED_TIME,
    _GUESSED_TIME,  # Again, where two of three records have a guessed time.
    Rule("time", _INPUT, _HOUR_MS, "within", _client_lacks_output),
    Rule("one_count", _INPUT, _ANY_DISTANCE_MS, "any", _guessed_lacks_output),
    Rule("time", (), _HOUR_MS, "within", _client_lacks_counts),
    Rule("time", (), _HOUR_MS, "within", _client_failed),
    Rule("time", (), SLACK_MS, "within", _program_lacks_counts),
    Rule("one_count", _INPUT, _HOUR_MS, "overlap", _one_session),
    Rule("one_count", _OUTPUT, _HOUR_MS, "overlap", _one_session),
    # Last, so that a repeat takes nobody's partner. Its counts may be a sum of several attempts.
    Rule("counts", _INPUT + _OUTPUT, 7 * DAY_MS, "any", _client_repeats_counts),
    Rule("time", (), _HOUR_MS, "overlap", _client_repeats),
)
# After those rules, two users' calls that this pairs stay apart, and the later one is a copy.
COPY = Rule("copy", _INPUT + _OUTPUT, _WITHIN_CLIENT.reach_ms, "any", _one_session)


class PairingClass(msgspec.Struct, frozen=True, array_like=True, cache_hash=True, gc=False):
    """A record's kind, and the slots that its call had filled once the record was first paired."""

    kind: Kind
    slots: frozenset[str]
    unowned: bool = False


def crosses_owners(rule: Rule, a: PairingClass, b: PairingClass) -> bool:
    """Whether the search for a rule's partners must include other senders' records.

    The search for `_WITHIN_CLIENT` also serves `COPY`, which has the same counts and reach.
    """
    return a.unowned or b.unowned or (rule is _WITHIN_CLIENT and COPY.admits(a.kind, b.kind))


class Candidate(msgspec.Struct, frozen=True, gc=False):
    """The records that share one id: what pairing compared of them, and what it decided.

    Keys are lookups and names are hashes, so a tombstone has a candidate too.
    """

    lookup: int
    sender: int  # Or UNOWNED.
    lead: int  # Equal for the candidates of one call.
    pairing_class: PairingClass | None  # None for a turn's total, which pairs with nothing.
    input_tokens: int | None
    output_tokens: int | None
    start_ms: int
    end_ms: int
    session: int | None  # None if it has several.
    machine: int | None  # Likewise.
    family: int | None
    rule: int | None  # Where in RULES it was first paired.
    distance_ms: int | None  # From the end of that partner.
