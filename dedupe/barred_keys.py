"""The keys that a forgotten call bars: its own, and keys that stand for what it implies.

A copy of a forgotten turn, a call within it, and a span that repeats a forgotten call share no id
with it. Each derives an implied key instead. Stored keys depend on how these are made.
"""

from collections.abc import Collection
from functools import lru_cache

from buddyledger.dedupe.evidence import Evidence, stated_totals
from buddyledger.dedupe.groups import group_of
from buddyledger.dedupe.tombstones import is_turns_total
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of, lookup_of, number_of, turn_key
from buddyledger.model.records import Call
from buddyledger.model.tombstones import BarredKey


def keys_barred_by(call: Call, evidence: Evidence, shared: Collection[str]) -> set[BarredKey]:
    """The keys to bar when a call is forgotten. Another product's call has the `shared` too."""
    sender, day = evidence.owner, call.started_at // DAY_MS
    claim = claim_of(call, evidence) if call.counted else None
    keys = {
        BarredKey(
            lookup_of(key), sender, day, number_of(call.product) if key in shared else None, claim
        )
        for key in call.keys
    }
    implied = []
    if call.grain == "turn":
        implied.append(_copied_turn(evidence))
        if call.counts.total_tokens and is_turns_total(call):
            implied += [_covered(key, False) for key in call.keys]
        elif call.counts.total_tokens and call.turn_id:
            implied.append(_covered(turn_key(call.turn_id), True))
    elif not _only_repeats(evidence):
        implied += [_repeated(o.family) for o in evidence.current if o.family]
    return keys | {BarredKey(lookup, sender, day) for lookup in implied}


def implied_keys(call: Call, evidence: Evidence) -> list[int]:
    """The keys that, if they are barred, make a new call a part of something forgotten."""
    if call.grain == "turn":
        return [_copied_turn(evidence)]
    found = [_covered(turn_key(call.turn_id), call.purpose == "subagent")] if call.turn_id else []
    if evidence.current[0].doubt and _only_repeats(evidence):
        found += [_repeated(o.family) for o in evidence.current if o.family]
    return found


def claim_of(call: Call, evidence: Evidence) -> int:
    """A hash of a call's totals. Another sender's record with its key and totals is a copy."""
    return lookup_of(key_of(*stated_totals(call, evidence)))


def _only_repeats(evidence: Evidence) -> bool:
    return all(o.doubt == "repeat" for o in evidence.current)


def _copied_turn(evidence: Evidence) -> int:
    group = group_of(evidence)
    return lookup_of(key_of("copied", group.start_ms, group.input_tokens, group.output_tokens))


@lru_cache(maxsize=256)
def _covered(turn: str, is_subagent: bool) -> int:
    """The key of the calls that a turn's remainder stood for, because they were not known yet."""
    return lookup_of(key_of("covered", turn, is_subagent))


def _repeated(family: str) -> int:
    return lookup_of(key_of("repeated", family))
