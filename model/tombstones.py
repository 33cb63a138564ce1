"""What is kept of forgotten calls, so that their records are known when they come again.

Ids and names are kept only as hashes.
"""

from typing import NamedTuple

import msgspec

from buddyledger.model.pairing import Kind
from buddyledger.model.records import Grain


class Share(msgspec.Struct, frozen=True, array_like=True):
    """A forgotten call's part of the total of its turn or session.

    It is still subtracted from that total, or the call would come back as the total's remainder.
    """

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
    """A forgotten call's key. New records under it are dropped if they may be its sender's."""

    lookup: int
    sender: int
    day: int  # On which the call started, counted from 1970.
    # Set if another product's call has the same key. Then only this product's files are barred.
    product: int | None = None
    # A hash of the call's input and output, by which another sender's copy of it is recognised.
    claim: int | None = None
