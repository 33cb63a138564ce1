"""When records without a common id are one call: the table that `dedupe` and the store share.

`dedupe` pairs by these rules. The store uses them to find the rows that a new record could pair
with, so the two cannot drift apart.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import msgspec

from buddyledger.model.fields import DAY_MS

CountName = Literal["input_tokens", "output_tokens"]
_INPUT: tuple[CountName, ...] = ("input_tokens",)
_OUTPUT: tuple[CountName, ...] = ("output_tokens",)
_HOUR_MS = 3_600_000
Completeness = Literal["whole", "placeholder", "partial"]
# Two records of one call take their times at slightly different moments, or on two machines.
SLACK_MS = 2_000


class Kind(NamedTuple):
    """All that decides which rules apply to a record. There are few of these in a store."""

    client: str | None
    product: str | None  # Only if a file states it. Telemetry may not tell products apart.
    slots: frozenset[str]  # Its formats and kinds of id. A call has each at most once.
    counts: Completeness
    failed: bool
    has_session: bool
    repeats: bool = False  # It says again what its client reports elsewhere.


def completeness(input_tokens: int | None, output_tokens: int | None) -> Completeness:
    if input_tokens is None or output_tokens is None:
        return "partial"
    # A stream's first chunk states an output of 0 or 1, and some records keep that for good.
    return "whole" if output_tokens > 1 else "placeholder"


def format_slot(client: str | None, form: str) -> str:
    return f"{client or ''}/{form}"


def is_other_programs(slot: str) -> bool:
    return slot.startswith("/")


class Rule(NamedTuple):
    """Records pair one to one, those whose ends are nearest first."""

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


_WITHIN_CLIENT = Rule("counts", _INPUT + _OUTPUT, 7 * DAY_MS, "any", _client_counts)
_ACROSS_PROGRAMS = Rule("counts", _INPUT + _OUTPUT, _HOUR_MS, "overlap", _program_counts)
RULES = (
    _WITHIN_CLIENT,
    _WITHIN_CLIENT,  # Again, for a third record without a common id: a log beside two files.
    _ACROSS_PROGRAMS,
    _ACROSS_PROGRAMS,  # Again, for a third program: an instrumentation beside the gateway.
    Rule("time", _INPUT, _HOUR_MS, "within", _client_lacks_output),
    Rule("time", (), _HOUR_MS, "within", _client_lacks_counts),
    Rule("time", (), _HOUR_MS, "within", _client_failed),
    Rule("time", (), SLACK_MS, "within", _program_lacks_counts),
    Rule("one_count", _INPUT, _HOUR_MS, "overlap", _one_session),
    Rule("one_count", _OUTPUT, _HOUR_MS, "overlap", _one_session),
    # Last, so that a repeat takes nobody's partner. Its counts may be a sum of several attempts.
    Rule("counts", _INPUT + _OUTPUT, 7 * DAY_MS, "any", _client_repeats_counts),
    Rule("time", (), _HOUR_MS, "overlap", _client_repeats),
)


class Standing(NamedTuple):
    """A record's kind, and its call's slots since the record was first paired."""

    kind: Kind
    slots: frozenset[str]


class Candidate(msgspec.Struct, frozen=True, gc=False):
    """The records that share one id, as pairing sees them and as it left them."""

    call_key: str
    sender: str | None
    lead_key: str  # Equal for those that ended in one call.
    standing: Standing | None  # None for a turn, which pairs with nothing.
    input_tokens: int | None
    output_tokens: int | None
    start_ms: int
    end_ms: int
    session_id: str | None  # Unless it has several.
    machine: str | None
    family: str | None
    rule: int | None  # Where in RULES it was first paired.
    distance_ms: int | None
