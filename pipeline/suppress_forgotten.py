"""Leaves out the records of forgotten calls.

Most come under a barred key. Any other pairs with a tombstone like any partner, or is another
sender's copy, or is a part of a forgotten turn. It becomes a tombstone too, and is never written.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from buddyledger.dedupe.barred_keys import claim_of, implied_keys, keys_barred_by
from buddyledger.dedupe.evidence import Result, gather
from buddyledger.dedupe.sessions import after_forgotten_calls
from buddyledger.dedupe.tombstones import completed, tombstones_of
from buddyledger.model.keys import (
    lookup_of,
    number_of,
    one_owner,
    sender_number,
    turn_lookup_of,
)
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call, Observation
from buddyledger.model.tombstones import BarredKey
from buddyledger.pipeline.reconciling import Outcome, reconcile
from buddyledger.store.search.working_set import WorkingSet
from buddyledger.store.tables import tombstones

OwnedKey = tuple[str, str | None]  # A key and its sender.


def owned_keys(observations: Iterable[Observation]) -> set[OwnedKey]:
    return {(o.call_key, o.sender) for o in observations}


def suppress_forgotten(
    working: WorkingSet, policy: Policy, outcome: Outcome, new_keys: set[OwnedKey]
) -> Outcome:
    """The outcome without forgotten calls. Only calls of `new_keys` can be copies or parts."""
    while True:
        new = [r for r in outcome.results if owned_keys(r[1].current) <= new_keys]
        implied, countless_copies = _implied(working, new, outcome.results)
        to_delete = outcome.forgotten + implied
        if not (to_delete or countless_copies):
            return outcome
        delete_calls(working, policy, to_delete, outcome.results)
        # Copies without counts leave no tombstone: a later record may show them to be other calls.
        dropped = owned_keys(o for _, evidence in countless_copies for o in evidence.current)
        working.remove([o for o in working.observations if (o.call_key, o.sender) in dropped])
        outcome = reconcile(working, policy)


def delete_calls(
    working: WorkingSet, policy: Policy, to_delete: Sequence[Result], results: Sequence[Result]
) -> None:
    """Replace calls' observations by tombstones, and bar their keys. `results` has every call."""
    gone = {id(call) for call, _ in to_delete}
    staying = [o for call, e in results if id(call) not in gone for o in e.current]
    spared = owned_keys(staying)
    barred, whole_keys, records = set(), set(), set()
    for call, evidence in to_delete:
        own = evidence.current + evidence.superseded
        shared = {o.call_key for o in own if (o.call_key, o.sender) in spared}
        barred |= keys_barred_by(call, evidence, shared)
        whole_keys |= owned_keys(o for o in own if o.call_key not in shared)
        records |= {(o.observation_id, o.sender) for o in own}
        working.tombstones.difference_update(evidence.tombstones)
        working.tombstones.update(tombstones_of(call, evidence, policy))
    # An unowned record may also be in a call that stays.
    records -= {(o.observation_id, o.sender) for o in staying}
    if barred:
        tombstones.bar(working.ledger, barred)
    # By whole keys where possible, which takes the records of disabled sources too.
    working.remove(
        [
            o
            for o in working.observations
            if (o.call_key, o.sender) in whole_keys or (o.observation_id, o.sender) in records
        ]
    )


def _implied(
    working: WorkingSet, new: list[Result], results: list[Result]
) -> tuple[list[Result], list[Result]]:
    """The new calls that a forgotten one implies, and apart from them the copies without counts.

    Implied are copies of a forgotten call, parts of a forgotten turn, a turn's total of which
    forgotten calls take everything, and a session's total that follows a forgotten call.
    """
    keys = [[lookup_of(key) for key in call.keys] for call, _ in new]
    implying = [implied_keys(*result) for result in new]
    barred = tombstones.barred_among(working.ledger, set().union(*keys, *implying))
    emptied = {(t.turn_lookup, t.sender) for t in working.tombstones if t.share}
    late_totals = after_forgotten_calls(results, working.tombstones)
    if not (barred or emptied or late_totals):
        return [], []
    emptied -= {(turn_lookup_of(c.turn_id), e.owner) for c, e in results if c.grain == "call"}
    found, countless_copies = [], []
    for (call, evidence), own, implied in zip(new, keys, implying, strict=True):
        sender = evidence.owner
        claims = {k.claim for key in own for k in barred[key] if k.sender != sender} - {None}
        if claims and call.counts.totals == (None, None):
            countless_copies.append((call, evidence))
        elif (
            (claims and claim_of(call, evidence) in claims)
            or any(one_owner(key.sender, sender) for lookup in implied for key in barred[lookup])
            or (_is_used_up_turn(call) and (own[0], sender) in emptied)
            or id(call) in late_totals
        ):
            found.append((call, evidence))
    return found, countless_copies


def _is_used_up_turn(call: Call) -> bool:
    return call.grain == "turn" and not (call.counts.total_tokens or call.credits)


def drop_barred(working: WorkingSet, batch: list[Observation], policy: Policy) -> list[Observation]:
    """The observations whose keys are not barred. The others only add to their tombstones."""
    if not working.has_forgotten:
        return batch
    keys = tombstones.barred_among(working.ledger, {lookup_of(o.call_key) for o in batch})
    allowed: list[Observation] = []
    barred: dict[int, list[Observation]] = defaultdict(list)
    for o in batch:
        lookup = lookup_of(o.call_key)
        if lookup in keys and any(_bars(key, o) for key in keys[lookup]):
            barred[lookup].append(o)
        else:
            allowed.append(o)
    # A later record may pair with the counts or the times that only a barred one states.
    fuller = {}
    for known in tombstones.with_lookups(working.ledger, barred.keys()):
        late = [o for o in barred[known.lookup] if _may_own(known.sender, o)]
        if late and (now := completed(known, gather(late)[0], policy)) != known:
            fuller[known] = now
    working.load({tombstone.lookup for tombstone in fuller})
    working.tombstones = {fuller.get(tombstone, tombstone) for tombstone in working.tombstones}
    return allowed


def _bars(key: BarredKey, o: Observation) -> bool:
    products = (None, number_of(o.product)) if o.file_key else (None,)
    return _may_own(key.sender, o) and key.product in products


def _may_own(owner: int, o: Observation) -> bool:
    return o.unowned or one_owner(owner, sender_number(o.sender))
