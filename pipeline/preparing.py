"""Reconciles what a reader has read, in the reader's process, as if the store were empty.

Keep DuckDB out of the imports: every reading process loads this.
"""

from typing import NamedTuple

from buddyledger.dedupe import Joined
from buddyledger.dedupe.barred_keys import implied_keys
from buddyledger.dedupe.repeats import fold
from buddyledger.model.policy import Policy
from buddyledger.model.records import Batch
from buddyledger.store.new_rows import NewRows

# Fewer are a file's latest lines, whose partners are mostly in the store.
FEWEST_RECORDS = 100


class Part(NamedTuple):
    """Some sessions' records, with the candidates and calls that they make among themselves."""

    rows: NewRows
    policy: Policy  # Under which they were reconciled.
    implied_keys: set[int]  # If one of these is barred, a call is a part of a forgotten one.


def prepare(policy: Policy, batch: Batch) -> Part | None:
    """Move a batch's observations into a part, unless they are few or a turn is among them."""
    admitted = list(filter(policy.admits, batch.observations))
    if len(admitted) < FEWEST_RECORDS or "turn" in {o.grain for o in admitted}:
        return None
    batch.observations, observations = [], fold(admitted)
    joined = Joined(observations, policy)
    results = joined.calls()
    rows = NewRows.of(observations, joined.candidates, [call for call, _ in results])
    return Part(rows, policy, {key for result in results for key in implied_keys(*result)})
