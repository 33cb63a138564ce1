"""Recomputing every call, a transaction for each batch. After a kill it goes on where it was.

New records may be taken between the steps: reconciling one is rebuilding its part early.
"""

import msgspec

from buddyledger.dedupe import RULES_VERSION
from buddyledger.model.policy import Policy
from buddyledger.pipeline import reconciling, suppress_forgotten
from buddyledger.store.ledger import REBUILDING, Ledger
from buddyledger.store.search.related import Related
from buddyledger.store.tables import changes, tombstones


class _State(msgspec.Struct):
    policy: str
    last_arrival: int
    done: int = 0


def _words(policy: Policy) -> str:
    return " ".join((str(RULES_VERSION), *policy.words()))


def _state(facts: dict[str, str]) -> _State | None:
    return msgspec.json.decode(facts[REBUILDING], type=_State) if REBUILDING in facts else None


def has_current_rules(ledger: Ledger) -> bool:
    return ledger.facts().get("policy", "").partition(" ")[0] == str(RULES_VERSION)


def begin(ledger: Ledger, policy: Policy, *, only_if_outdated: bool = False) -> None:
    facts, words = ledger.facts(), _words(policy)
    state = _state(facts)
    if state.policy == words if state else only_if_outdated and facts.get("policy") == words:
        return
    with ledger.transaction():
        if not state:
            changes.remember_calls(ledger)
        ledger.drop_calls()
        _save(ledger, _State(words, ledger.last_arrival()))


def step(ledger: Ledger, policy: Policy, count: int) -> changes.Changes | None:
    """The last step returns what changed."""
    facts = ledger.facts()
    state = _state(facts)
    assert state
    with ledger.transaction():
        if state.done >= state.last_arrival:
            ledger.set_fact("policy", state.policy)
            ledger.drop_fact(REBUILDING)
            return changes.compare_calls(ledger, state.last_arrival)
        if lookups := ledger.lookups_after(state.done, count):
            related = Related(ledger)
            related.add(lookups)
            numbers = range(state.done + 1, state.done + count + 1)
            ledger.note_places([o for o in related.observations if o.arrival in numbers])
            outcome = reconciling.recompute(ledger, related, policy)
            if tombstones.exist(ledger):
                # A source that was switched off may hold partners of what was forgotten meanwhile.
                earlier = Policy.from_words(facts.get("policy", "").split()[1:])
                counted = list(filter(earlier.admits, related.observations))
                fresh = suppress_forgotten.owned_keys(
                    related.observations
                ) - suppress_forgotten.owned_keys(counted)
                suppress_forgotten.forget_again(ledger, policy, outcome, fresh)
        state.done += count
        _save(ledger, state)
    return None


def _save(ledger: Ledger, state: _State) -> None:
    ledger.set_fact(REBUILDING, msgspec.json.encode(state).decode())
