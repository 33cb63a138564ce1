"""A batch's way into the store. New records, a first reading and imports all take it."""

from collections import defaultdict

from msgspec.structs import replace

from buddyledger.dedupe.repeats import fold, revise
from buddyledger.model.keys import lookup_of
from buddyledger.model.policy import Policy
from buddyledger.model.records import FORWARDED_CALL, LOCAL_FIELDS, Observation
from buddyledger.pipeline.reconciling import reconcile
from buddyledger.pipeline.suppress_forgotten import drop_barred, owned_keys, suppress_forgotten
from buddyledger.store.ledger import Ledger
from buddyledger.store.search.working_set import WorkingSet

BATCH_RECORDS = 10_000  # How many are reconciled at once.


def ingest(ledger: Ledger, batch: list[Observation], policy: Policy) -> list[Observation]:
    """Store observations and their calls, within the caller's transaction. Returns the new ones."""
    working = WorkingSet(ledger)
    allowed = drop_barred(working, batch, policy)
    working.load_linked_to(allowed)
    stored_keys = owned_keys(working.observations)
    new, changed = _add_to(working, fold(allowed))
    if not (changed or working.tombstones):
        return []
    outcome = reconcile(working, policy, {lookup_of(o.call_key) for o in changed})
    if working.has_forgotten:
        outcome = suppress_forgotten(working, policy, outcome, owned_keys(new) - stored_keys)
        kept = set(map(id, working.observations))
        new = [o for o in new if id(o) in kept]
    working.save(outcome.candidates, outcome.calls)
    return new


def _add_to(
    working: WorkingSet, observations: list[Observation]
) -> tuple[list[Observation], list[Observation]]:
    """Add what is new, and revise what is repeated. Returns the new, and those with the revised."""
    new, revisions = _sort_out(observations, working.observations)
    changed = new + [_renumbered(*revision) for revision in revisions]
    if revisions:
        working.remove([stored for stored, _ in revisions], for_good=False)
    if changed:
        working.add(changed)
    return new, changed


def _sort_out(
    observations: list[Observation], stored: list[Observation]
) -> tuple[list[Observation], list[tuple[Observation, Observation]]]:
    """The new observations, and each stored one that a repeat changes, with what it becomes."""
    if not stored:
        return observations, []
    by_key: dict[str, list[Observation]] = defaultdict(list)
    for observation in stored:
        by_key[observation.call_key].append(observation)
    known = {(o.observation_id, o.sender): o for o in stored}
    new: list[Observation] = []
    repeats: dict[str, list[Observation]] = defaultdict(list)
    for observation in observations:
        if (observation.observation_id, observation.sender) in known:
            repeats[observation.call_key].append(observation)
        elif not _came_back(observation, by_key.get(observation.call_key, [])):
            new.append(observation)
    for observation in new:
        by_key[observation.call_key].append(observation)
    revisions = []
    for key, again in repeats.items():
        for repeat in again:
            first = known[repeat.observation_id, repeat.sender]
            if (revised := revise(first, repeat, by_key[key], again)) is not first:
                revisions.append((first, revised))
    return new, revisions


def _came_back(observation: Observation, named: list[Observation]) -> bool:
    """Whether a record is a call that this store forwarded, and that a Collector passed back."""
    return observation.format == FORWARDED_CALL and any(
        o.format != FORWARDED_CALL or o.counts.totals == observation.counts.totals for o in named
    )


def _renumbered(stored: Observation, revised: Observation) -> Observation:
    """The revised observation, without an arrival number if it must be forwarded again.

    On a hub the number says which sender was first, so there it stays.
    """
    local = {name: getattr(stored, name) for name in LOCAL_FIELDS}
    is_news = stored.sender is None and replace(revised, **local) != stored
    return replace(revised, arrival=0) if is_news else revised
