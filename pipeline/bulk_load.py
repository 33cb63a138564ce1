"""The short way for observations that nothing can be joined to, as in a first reading of files.

Each of them is a call by itself. So `dedupe` sees only their samples, and the store puts each
row's own values into its sample's call. What is left over takes the long way afterwards, and finds
these calls in the store as it would any other.
"""

from collections import Counter
from collections.abc import Collection

from msgspec.structs import replace

from buddyledger.dedupe import Joined
from buddyledger.dedupe.evidence import Evidence
from buddyledger.dedupe.groups import group_of
from buddyledger.model.columns import select, unpack
from buddyledger.model.pairing import RULES, Kind
from buddyledger.model.policy import Policy
from buddyledger.model.records import Observation, Packed
from buddyledger.store.ledger import Ledger
from buddyledger.store.search.candidates import Candidates
from buddyledger.store.tables import bulk, tombstones


def take(ledger: Ledger, packed: Packed, policy: Policy) -> tuple[Packed, list[Observation]]:
    """Returns the rows that it stored, and the other observations."""
    if tombstones.exist(ledger):
        return Packed(), unpack(packed)
    candidates = Candidates(ledger)
    numbers = _unpairable(packed, candidates.kinds(), policy)
    if not numbers:
        return Packed(), unpack(packed)
    bulk.add_lookups(packed)
    named = bulk.named_elsewhere(ledger, packed)
    is_lone = [
        number in numbers and not is_named
        for number, is_named in zip(packed.sample_numbers, named, strict=True)
    ]
    if not any(is_lone):
        return Packed(), unpack(packed)
    others = []
    if not all(is_lone):
        others = unpack(select(packed, [not alone for alone in is_lone]))
        packed = select(packed, is_lone)
    # A sample stands for many keys, and one of them may be another sample's too.
    samples = {n: replace(packed.samples[n], call_key=f"{n:024}") for n in numbers}
    joined = Joined(samples.values(), policy.sources)
    calls = {int(call.call_key): call for call, _ in joined.calls()}
    rows = candidates.rows_of(joined.candidates)
    keys = (int(candidate.call_key) for candidate in joined.candidates)
    bulk.add(ledger, packed, calls, dict(zip(keys, rows, strict=True)))
    candidates.save_standings(rows)
    return packed, others


def _unpairable(packed: Packed, stored: Collection[Kind], policy: Policy) -> set[int]:
    """The numbers of samples that no rule could pair with a stored record or with each other."""
    kinds = {
        number: group_of(Evidence(sample.call_key, [sample], [])).kind
        for number, sample in enumerate(packed.samples)
        if policy.admits(sample)
    }
    chosen: set[Kind] = set()
    for kind, _ in Counter(kinds.values()).most_common():
        if not any(rule.admits(kind, other) for other in {*stored, *chosen} for rule in RULES):
            chosen.add(kind)
    return {number for number, kind in kinds.items() if kind in chosen}
