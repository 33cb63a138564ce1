"""Observations to calls. It names no product, and does no I/O.

The calls are a pure function of the set of observations and tombstones: their order and repeats
change nothing. docs/reconciliation.md states the numbered rules.
"""

from collections import defaultdict
from collections.abc import Iterable

from buddyledger.dedupe.evidence import Evidence, gather
from buddyledger.dedupe.families import learn_from_families
from buddyledger.dedupe.merge import merge
from buddyledger.dedupe.pairing import pair
from buddyledger.dedupe.senders import settle_claims
from buddyledger.dedupe.tombstones import stand_ins
from buddyledger.dedupe.turns import cover_turns
from buddyledger.model.keys import sender_number
from buddyledger.model.pairing import Candidate
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call, Observation
from buddyledger.model.tombstones import Tombstone

# Raise this when a rule changes, and every store recomputes its calls.
RULES_VERSION = 3
Result = tuple[Call, Evidence]


def reconcile(observations: Iterable[Observation], policy: Policy) -> list[Call]:
    """The calls that the admitted observations make."""
    return [call for call, _ in Joined(observations, policy).calls()]


class Joined:
    """Observations joined by id and paired, also with tombstones. Each sender's are kept apart.

    `candidates` says how they were paired, for the store to search by.
    """

    def __init__(
        self,
        observations: Iterable[Observation],
        policy: Policy,
        tombstones: Iterable[Tombstone] = (),
    ) -> None:
        by_sender: dict[str | None, list[Observation]] = defaultdict(list)
        for observation in filter(policy.admits, observations):
            by_sender[observation.sender].append(observation)
        sent = {sender_number(sender): own for sender, own in by_sender.items()}
        self._tombstones: dict[int, list[Tombstone]] = defaultdict(list)
        for tombstone in tombstones:
            self._tombstones[tombstone.sender].append(tombstone)
        self._policy = policy
        self._evidence: dict[int, list[Evidence]] = {}
        self._forgotten: list[Evidence] = []
        self.candidates: list[Candidate] = []
        for sender in {*sent, *self._tombstones}:
            found = gather(sent.get(sender, ()))
            evidence, candidates = pair(sender, found, self._tombstones[sender], policy)
            self._evidence[sender] = [e for e in evidence if not e.tombstones]
            self._forgotten += [e for e in evidence if e.tombstones]
            self.candidates += candidates

    def forgotten(self) -> list[Result]:
        """The observations that paired with a tombstone, as the calls that they would make."""
        return [(merge(evidence, self._policy), evidence) for evidence in self._forgotten]

    def calls(self) -> list[Result]:
        """All other calls. A forgotten call is still taken from its turn's total."""
        results, policy = [], self._policy
        for sender, found in self._evidence.items():
            merged = [(merge(evidence, policy), evidence) for evidence in found]
            learn_from_families(merged)
            cover_turns([call for call, _ in merged] + stand_ins(self._tombstones[sender], found))
            results += merged
        if len(self._evidence) > 1:
            settle_claims(results)
        return results
