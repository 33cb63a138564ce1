"""Deleting calls for good, a transaction for each batch of the queue."""

import os
from collections.abc import Collection, Sequence

from buddyledger.dedupe import Joined
from buddyledger.model.keys import lookup_of
from buddyledger.model.policy import Policy
from buddyledger.model.records import SOURCES, Call, Observation
from buddyledger.pipeline import reconciling, redaction
from buddyledger.pipeline.reconciling import Result
from buddyledger.store.ledger import Ledger
from buddyledger.store.search.related import Related
from buddyledger.store.tables import contacts, forget_queue, tombstones
from buddyledger.store.tables.forget_queue import Chosen

CALLS_A_STEP = 5000
_Owned = tuple[int, str | None]  # A key's number, and the sender.


def step(ledger: Ledger, policy: Policy) -> list[str] | None:
    """The last step returns the paths whose cursors it dropped."""
    with ledger.transaction():
        if chosen := forget_queue.dequeue(ledger, CALLS_A_STEP):
            removed = _forget(ledger, policy, chosen)
            forget_queue.note_paths(ledger, {o.path for o in removed if o.path})
    if chosen:
        ledger.checkpoint()
        return None
    if users := forget_queue.emptied_users(ledger):
        with contacts.WRITING, ledger.transaction():
            contacts.drop(ledger, users)
    with ledger.transaction():
        if paths := forget_queue.emptied_paths(ledger):
            ledger.drop_diagnostics(paths)
        # A file that is still there keeps its cursor, or the next scan would make it again.
        if gone := [path for path in paths if not os.path.exists(path)]:
            ledger.drop_cursors(gone)
        forget_queue.finish(ledger)
        return gone


def _forget(ledger: Ledger, policy: Policy, chosen: Sequence[Chosen]) -> list[Observation]:
    related = Related(ledger)
    related.add({entry.lookup for entry in chosen})
    results = reconciling.settle(ledger, related, policy).results
    doomed = _chosen_calls(ledger, results, chosen)
    # Records that the settings keep out of every call are forgotten as the calls they would make.
    idle = {(entry.lookup, entry.user) for entry in chosen if not entry.product}
    idle -= {key for call, _ in results for key in _keys(call)}
    unused = [o for o in related.observations if (lookup_of(o.call_key), o.sender) in idle]
    doomed += Joined(unused, SOURCES).calls()
    before = {_identity(result): _weight(result[0]) for result in results}
    removed: list[Observation] = []
    while doomed:
        removed += bury(ledger, related, doomed, results)
        results = reconciling.recompute(ledger, related, policy).results
        # A copy or a repeat that would now count in the place of what it repeats goes with it.
        doomed = [r for r in results if _weight(r[0]) > before.get(_identity(r), float("inf"))]
    forget_queue.place_sessions_again(ledger, removed)
    return removed


def _chosen_calls(ledger: Ledger, results: list[Result], chosen: Sequence[Chosen]) -> list[Result]:
    wanted = set(chosen)
    # Another sender's call is never the chosen one, and a call that no token sent has any user.
    named = {(c.lookup, sender) for c in chosen if c.product for sender in (c.user, None)}
    found, others = [], []
    for result in results:
        call = result[0]
        if any((lookup, call.user_id, call.product) in wanted for lookup, _ in _keys(call)):
            found.append(result)
        elif named.intersection(_keys(call)):
            others.append(result)
    # A call with other labels under a chosen key is the chosen call, which has learnt them since,
    # unless that call is here too, or was forgotten before.
    lookups = {lookup for call, _ in others for lookup, _ in _keys(call)}
    taken = {lookup for call, _ in found for lookup, _ in _keys(call)}
    taken.update(tombstones.keys_among(ledger, lookups))
    return found + [r for r in others if taken.isdisjoint(lookup for lookup, _ in _keys(r[0]))]


def _weight(call: Call) -> int:
    """How much it counts. Only a turn's remainder can grow."""
    if not call.counted:
        return -1
    return call.counts.total_tokens or 0 if call.grain == "turn" else 0


def _keys(call: Call) -> list[_Owned]:
    return [(lookup_of(key), call.sender) for key in (call.call_key, *call.partners)]


def _identity(result: Result) -> tuple[str, str | None]:
    return result[1].call_id, result[0].sender


def bury(
    ledger: Ledger, related: Related, doomed: Sequence[Result], results: Collection[Result]
) -> list[Observation]:
    """Replace these calls' observations by tombstones. The caller recomputes what is loaded."""
    gone = set(map(_identity, doomed))
    spared = {key for r in results if _identity(r) not in gone for key in _keys(r[0])}
    keys, whole, records = set(), set(), set()
    for call, evidence in doomed:
        own = evidence.standing + evidence.superseded
        shared = {o.call_key for o in own if (lookup_of(o.call_key), o.sender) in spared}
        keys |= redaction.keys_of(call, evidence, shared)
        whole |= {(o.call_key, o.sender) for o in own if o.call_key not in shared}
        records |= {(o.observation_id, o.sender) for o in own}
    tombstones.add(ledger, keys, [redaction.tombstone_of(*result) for result in doomed])
    removed = [
        o
        for o in related.observations
        if (o.call_key, o.sender) in whole or (o.observation_id, o.sender) in records
    ]
    ledger.remove_observations(removed)
    related.discard(removed)
    return removed
