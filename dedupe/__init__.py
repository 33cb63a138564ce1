"""Observations to calls.

`reconcile` is a pure function of the set of observations: their order and repeats change nothing.
docs/reconciliation.md states the numbered rules.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from buddyledger.dedupe.evidence import Evidence, gather
from buddyledger.dedupe.merge import merge
from buddyledger.dedupe.pairing import pair_generations
from buddyledger.dedupe.senders import settle_claims
from buddyledger.dedupe.turns import cover_turns
from buddyledger.usage.records import SOURCES, Call, Observation, Source

# Raise this when a rule changes, and every store recomputes its calls.
RULES_VERSION = 1


def reconcile(observations: Iterable[Observation], trust: Sequence[Source] = SOURCES) -> list[Call]:
    """The calls. Sources are trusted in the given order, and one that is not given is left out."""
    return [call for call, _ in reconcile_with_evidence(observations, trust)]


def reconcile_with_evidence(
    observations: Iterable[Observation], trust: Sequence[Source] = SOURCES
) -> list[tuple[Call, Evidence]]:
    by_sender: dict[str | None, list[Observation]] = defaultdict(list)
    for observation in observations:
        if observation.source in trust:
            by_sender[observation.sender].append(observation)
    results = []
    for sent in by_sender.values():
        merged = [(merge(evidence, trust), evidence) for evidence in pair_generations(gather(sent))]
        cover_turns([call for call, _ in merged])
        results += merged
    if len(by_sender) > 1:
        settle_claims(results)
    return results
