"""Recomputing every call, a transaction for each batch. After a kill it goes on where it was.

New records may be stored between the steps. The calls that they touch are then rebuilt early.
"""

import msgspec

from buddyledger.dedupe import RULES_VERSION
from buddyledger.model.policy import Policy
from buddyledger.pipeline.reconciling import reconcile
from buddyledger.pipeline.suppress_forgotten import owned_keys, suppress_forgotten
from buddyledger.store.ledger import REBUILDING, Ledger
from buddyledger.store.search.candidates import Candidates
from buddyledger.store.search.working_set import WorkingSet
from buddyledger.store.tables import changes

# Every step searches all stored keys, so a large store takes larger steps, as far as memory allows.
WANTED_STEPS = 500
_OBSERVATIONS_A_MEGABYTE = 240


class _State(msgspec.Struct):
    policy: str
    last_arrival: int
    done: int = 0


def _words(policy: Policy) -> str:
    return " ".join((str(RULES_VERSION), *policy.words(), *policy.model_prefixes))


def _state(facts: dict[str, str]) -> _State | None:
    return msgspec.json.decode(facts[REBUILDING], type=_State) if REBUILDING in facts else None


def has_current_rules(ledger: Ledger) -> bool:
    return ledger.facts().get("policy", "").partition(" ")[0] == str(RULES_VERSION)


def begin(ledger: Ledger, policy: Policy, *, only_if_outdated: bool = False) -> None:
    """Drop the calls and start over, unless a rebuild under this policy is going on."""
    facts, words = ledger.facts(), _words(policy)
    state = _state(facts)
    if state.policy == words if state else only_if_outdated and facts.get("policy") == words:
        return
    with ledger.transaction():
        if not state:
            changes.remember_calls(ledger)
        ledger.drop_calls()
        Candidates(ledger).add_tombstones()
        _save(ledger, _State(words, ledger.last_arrival()))


def step_size(ledger: Ledger, usual: int, memory_mb: int) -> int:
    most = memory_mb * _OBSERVATIONS_A_MEGABYTE
    return max(usual, min(ledger.last_arrival() // WANTED_STEPS, most))


def step(ledger: Ledger, policy: Policy, count: int) -> changes.Changes | None:
    """Rebuild the calls of the next `count` observations. The last step returns what changed."""
    facts = ledger.facts()
    state = _state(facts)
    assert state
    with ledger.transaction():
        if state.done >= state.last_arrival:
            ledger.set_fact("policy", state.policy)
            ledger.drop_fact(REBUILDING)
            return changes.compare_calls(ledger, state.last_arrival)
        if lookups := ledger.lookups_after(state.done, count):
            working = WorkingSet(ledger)
            working.load(lookups)
            numbers = range(state.done + 1, state.done + count + 1)
            ledger.note_places([o for o in working.observations if o.arrival in numbers])
            outcome = reconcile(working, policy)
            if working.has_forgotten:
                # A source that was switched off may hold parts of what was forgotten meanwhile.
                earlier = Policy.from_words(facts.get("policy", "").split()[1:])
                counted = owned_keys(filter(earlier.admits, working.observations))
                new_keys = owned_keys(working.observations) - counted
                outcome = suppress_forgotten(working, policy, outcome, new_keys)
            working.save(outcome.candidates, outcome.calls)
        state.done += count
        _save(ledger, state)
    return None


def _save(ledger: Ledger, state: _State) -> None:
    ledger.set_fact(REBUILDING, msgspec.json.encode(state).decode())
