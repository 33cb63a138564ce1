"""Deleting calls for good, a transaction for each batch of the queue."""

import os
from collections.abc import Sequence

from buddyledger.dedupe import Joined
from buddyledger.dedupe.evidence import Result
from buddyledger.model.keys import UNOWNED, lookup_of
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call, Observation
from buddyledger.pipeline.reconciling import reconcile
from buddyledger.pipeline.suppress_forgotten import delete_calls
from buddyledger.store.ledger import Ledger
from buddyledger.store.search.working_set import WorkingSet
from buddyledger.store.tables import contacts, forget_queue, tombstones
from buddyledger.store.tables.forget_queue import Chosen

CALLS_A_STEP = 5000
_Owned = tuple[int, str | None]  # A key's lookup, and the sender.


def step(ledger: Ledger, policy: Policy) -> bool:
    """Forget the queue's next calls. Returns whether that was the last step."""
    with ledger.transaction():
        if chosen := forget_queue.dequeue(ledger, CALLS_A_STEP):
            deleted = _forget(ledger, policy, chosen)
            forget_queue.note_paths(ledger, {o.path for o in deleted if o.path})
    if chosen:
        ledger.checkpoint()
        return False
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
    return True


def _forget(ledger: Ledger, policy: Policy, chosen: Sequence[Chosen]) -> list[Observation]:
    working = WorkingSet(ledger)
    working.load({entry.lookup for entry in chosen})
    outcome = reconcile(working, policy)
    to_delete = _chosen_calls(ledger, outcome.results, chosen) + outcome.forgotten
    # Records that the settings keep out of every call are forgotten as the calls they would make.
    idle = {(entry.lookup, entry.user) for entry in chosen if not entry.product}
    idle -= {key for call in outcome.calls for key in _keys(call)}
    unused = [o for o in working.observations if (lookup_of(o.call_key), o.sender) in idle]
    to_delete += Joined(unused, policy.admitting_all()).calls()
    before = {_identity(result): _weight(result[0]) for result in outcome.results}
    while to_delete:
        delete_calls(working, policy, to_delete, outcome.results)
        outcome = reconcile(working, policy)
        # A copy or a repeat that would now count in the place of what it repeats goes with it.
        grown = [
            r for r in outcome.results if _weight(r[0]) > before.get(_identity(r), float("inf"))
        ]
        to_delete = grown + outcome.forgotten
    working.save(outcome.candidates, outcome.calls)
    return working.deleted


def _chosen_calls(ledger: Ledger, results: list[Result], chosen: Sequence[Chosen]) -> list[Result]:
    wanted = set(chosen)
    # Another owner's call is never the chosen one. An unowned call may have shown any user.
    named = {(c.lookup, sender) for c in chosen if c.product for sender in (c.user, None)}
    found, others = [], []
    for result in results:
        call = result[0]
        if any((lookup, call.user_id, call.product) in wanted for lookup, _ in _keys(call)):
            found.append(result)
        elif named.intersection(_keys(call, unowned=result[1].owner == UNOWNED)):
            others.append(result)
    # A call with other labels under a chosen key is the chosen call, which has learnt them since,
    # unless that call is here too, or was forgotten before.
    lookups = {lookup for call, _ in others for lookup, _ in _keys(call)}
    taken = {lookup for call, _ in found for lookup, _ in _keys(call)}
    taken.update(tombstones.barred_among(ledger, lookups))
    return found + [r for r in others if taken.isdisjoint(lookup for lookup, _ in _keys(r[0]))]


def _weight(call: Call) -> int:
    """How much a call adds to the totals, as far as that can change: only a remainder can grow."""
    if not call.counted:
        return -1
    return 0 if call.grain == "call" else call.counts.total_tokens or 0


def _keys(call: Call, *, unowned: bool = False) -> list[_Owned]:
    sender = None if unowned else call.sender
    return [(lookup_of(key), sender) for key in call.keys]


def _identity(result: Result) -> tuple[str, str | None]:
    return result[1].call_id, result[0].sender
