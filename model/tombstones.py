"""What is kept of forgotten calls, so that their records are known when they come again.

Ids and names are kept only as hashes.
"""

from typing import NamedTuple

import msgspec

from buddyledger.model.pairing import Kind
from buddyledger.model.records import Grain


class Share(msgspec.Struct, frozen=True, array_like=True):
    """What decides how much a call takes from its turn's total."""

    grain: Grain
    is_subagent: bool
    counts: tuple[int | None, int | None, int | None, int | None]  # The first four of `Counts`.
    credits: float | None


class Tombstone(msgspec.Struct, frozen=True, gc=False):
    """Forgotten records that shared an id or their counts, reduced to what pairing compares."""

    lookup: int
    sender: int
    kind: Kind | None  # None for a turn's total, which pairs with nothing.
    input_tokens: int | None
    output_tokens: int | None
    start_ms: int
    end_ms: int
    timed: bool
    machines: frozenset[int]
    sessions: frozenset[int]
    models: frozenset[int]
    turns: frozenset[int]
    # Only one of a call's tombstones has these, so that the call is taken from its turn once.
    turn_lookup: int | None = None
    share: Share | None = None


class BarredKey(NamedTuple):
    """No record that may be this sender's is taken under this key again."""

    lookup: int
    sender: int
    day: int
    product: int | None = None  # Bars only this product's files: another's call has the key too.
    claim: int | None = None  # A hash of a counted call's totals, which another's copy repeats.
