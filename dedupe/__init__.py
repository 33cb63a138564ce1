"""Observations to calls. It names no product, and does no I/O.

The calls are a pure function of the set of observations and tombstones: their order and repeats
change nothing. docs/reconciliation.md states the numbered rules.
"""

from collections.abc import Iterable

from buddyledger.dedupe.evidence import Result
from buddyledger.dedupe.families import learn_from_families
from buddyledger.dedupe.merge import merge
from buddyledger.dedupe.pairing import pair
from buddyledger.dedupe.senders import adopt, gather_by_owner, settle_claims
from buddyledger.dedupe.sessions import cover_sessions
from buddyledger.dedupe.tombstones import stand_ins
from buddyledger.dedupe.turns import cover_turns
from buddyledger.model.keys import UNOWNED, one_owner
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call, Observation
from buddyledger.model.tombstones import Tombstone

# Raise this when a rule changes, and every store recomputes its calls.
RULES_VERSION = 3


def reconcile(observations: Iterable[Observation], policy: Policy) -> list[Call]:
    """The calls that the admitted observations make."""
    return [call for call, _ in Joined(observations, policy).calls()]


class Joined:
    """Observations joined by id and paired, also with tombstones. Each owner's are kept apart.

    `candidates` says how they were paired, for the store to search by.
    """

    def __init__(
        self,
        observations: Iterable[Observation],
        policy: Policy,
        tombstones: Iterable[Tombstone] = (),
    ) -> None:
        found = gather_by_owner(filter(policy.admits, observations))
        self._policy, self._tombstones = policy, list(tombstones)
        self._owners = found.keys()
        evidence, self.candidates = pair(found, self._tombstones, policy)
        self._evidence = [e for e in evidence if not e.tombstones]
        self._forgotten = [e for e in evidence if e.tombstones]

    def forgotten(self) -> list[Result]:
        """The observations that paired with a tombstone, as the calls that they would make."""
        return [(merge(evidence, self._policy), evidence) for evidence in self._forgotten]

    def calls(self) -> list[Result]:
        """All other calls. A forgotten call is still taken from the total that covers it."""
        results = [(merge(evidence, self._policy), evidence) for evidence in self._evidence]
        if UNOWNED in self._owners:
            adopt(results)
        owned = dict.fromkeys(self._owners, results)
        if len(owned) > 1:
            owned = {owner: [] for owner in owned}
            for result in results:
                owned[result[1].owner].append(result)
        for owner, merged in owned.items():
            found = [evidence for _, evidence in merged]
            tombstones = [t for t in self._tombstones if one_owner(t.sender, owner)]
            learn_from_families(merged)
            cover_turns([call for call, _ in merged] + stand_ins(tombstones, found))
            cover_sessions(merged, tombstones)
        if len(owned) > 1:
            settle_claims(results)
        return results
