"""Observations to calls. It names no product, and does no I/O.

`reconcile` is a pure function of the set of observations: their order and repeats change nothing.
docs/reconciliation.md states the numbered rules.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from buddyledger.dedupe.evidence import Evidence, gather
from buddyledger.dedupe.families import learn_from_families
from buddyledger.dedupe.merge import merge
from buddyledger.dedupe.pairing import pair
from buddyledger.dedupe.senders import settle_claims
from buddyledger.dedupe.turns import cover_turns
from buddyledger.model.pairing import Candidate
from buddyledger.model.records import SOURCES, Call, Observation, Source

# Raise this when a rule changes, and every store recomputes its calls.
RULES_VERSION = 2


def reconcile(observations: Iterable[Observation], trust: Sequence[Source] = SOURCES) -> list[Call]:
    """The calls. Sources are trusted in the given order, and one that is not given is left out."""
    return [call for call, _ in Joined(observations, trust).calls()]


class Joined:
    """Observations joined by id and paired. `candidates` says how, for the store to search by."""

    def __init__(self, observations: Iterable[Observation], trust: Sequence[Source]) -> None:
        by_sender: dict[str | None, list[Observation]] = defaultdict(list)
        for observation in observations:
            if observation.source in trust:
                by_sender[observation.sender].append(observation)
        self._trust = trust
        self._evidence: list[list[Evidence]] = []
        self.candidates: list[Candidate] = []
        for sent in by_sender.values():
            evidence, candidates = pair(gather(sent))
            self._evidence.append(evidence)
            self.candidates += candidates

    def calls(self, forgotten: Sequence[Call] = ()) -> list[tuple[Call, Evidence]]:
        """The `forgotten` calls are not among them, but are still taken from their turns."""
        results = []
        for found in self._evidence:
            merged = [(merge(evidence, self._trust), evidence) for evidence in found]
            learn_from_families(merged)
            calls = [call for call, _ in merged]
            cover_turns(calls + [call for call in forgotten if call.sender == calls[0].sender])
            results += merged
        if len(self._evidence) > 1:
            settle_claims(results)
        return results
