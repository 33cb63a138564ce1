"""Reconciles a working set, and loads as little more of the store as gives the right calls."""

from collections.abc import Collection
from typing import NamedTuple

from buddyledger.dedupe import Joined
from buddyledger.dedupe.evidence import Result
from buddyledger.model.pairing import Candidate
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call
from buddyledger.store.search.working_set import WorkingSet

# Nearly every search ends within these. A new pairing that keeps undoing the next one does not,
# so later rounds load all that lies within a margin, which covers any store after six more.
_EXACT_ROUNDS = 3
_FIRST_MARGIN_MS = 60_000
_MARGIN_GROWTH = 64


class Outcome(NamedTuple):
    """What a working set's records come to."""

    candidates: list[Candidate]
    results: list[Result]
    forgotten: list[Result]  # The records that paired with a tombstone. They are in no result.

    @property
    def calls(self) -> list[Call]:
        return [call for call, _ in self.results]


def reconcile(working: WorkingSet, policy: Policy, written: Collection[int] = ()) -> Outcome:
    """Pair the set's records, load what those pairs could change, and repeat until nothing could.

    `written` are the lookups of new or revised observations. Nothing is stored.
    """
    asked: set[int] = set()
    rounds = 0
    while True:
        joined = Joined(working.observations, policy, working.tombstones)
        candidates = joined.candidates
        probes = _in_changed_calls(candidates, working.stored_candidates, written)
        wanted = working.index.rivals(probes, working.lookups)
        if wanted and (rounds := rounds + 1) > _EXACT_ROUNDS:
            margin_ms = _FIRST_MARGIN_MS * _MARGIN_GROWTH ** min(rounds - _EXACT_ROUNDS - 1, 5)
            wanted |= working.index.rivals(probes, working.lookups, margin_ms)
        if not wanted:
            unpaired = {c.family for c in candidates if c.family and c.rule is None} - asked
            families = {c.family for c in candidates if c.family} - asked
            wanted = working.index.in_families(families, unpaired) - working.lookups
            asked |= unpaired
        if not wanted:
            return Outcome(candidates, joined.calls(), joined.forgotten())
        working.load(wanted)


def _in_changed_calls(
    candidates: list[Candidate], stored: set[Candidate], written: Collection[int]
) -> list[Candidate]:
    """The candidates to search from. A call that is as it was stored wants no other partner."""
    if not stored:
        return candidates
    changed = {c.lead for c in stored.symmetric_difference(candidates)}
    changed |= {c.lead for c in candidates if c.lookup in written}
    lookups = {c.lookup for c in stored if c.lead in changed}
    changed |= {c.lead for c in candidates if c.lookup in lookups}
    return [c for c in candidates if c.lead in changed]
