"""From a call to what is kept of it once it is forgotten, and back to what `dedupe` can use."""

from collections.abc import Collection, Iterable

import msgspec

from buddyledger.dedupe.evidence import Evidence
from buddyledger.dedupe.groups import Group, group_of
from buddyledger.dedupe.merge import merge
from buddyledger.model.counts import Counts
from buddyledger.model.fields import DAY_MS, plain_model
from buddyledger.model.keys import key_of, lookup_of, number_of, turn_key, turn_lookup_of
from buddyledger.model.records import SOURCES, Call, Grain, Observation
from buddyledger.store.ledger import Ledger
from buddyledger.store.tables.tombstones import (
    Key,
    Tombstone,
    in_turns,
    kind_of,
    sender_number,
    text_of,
)


class _Share(msgspec.Struct, array_like=True):
    """What decides how much a call takes from its turn's total."""

    grain: Grain
    is_subagent: bool
    counts: tuple[int | None, int | None, int | None, int | None]
    credits: float | None


def _hashes(names: Iterable[str | None]) -> str:
    return " ".join(sorted({f"{number_of(name):x}" for name in names if name}))


def tombstone_of(call: Call, evidence: Evidence) -> Tombstone:
    group, standing = group_of(evidence), evidence.standing
    models = (name for o in standing for name in (o.model, o.requested_model) if name)
    stone = Tombstone(
        lookup=lookup_of(evidence.call_id),
        sender=sender_number(call.sender),
        kind="" if call.grain == "turn" else text_of(group.kind),
        input_tokens=group.input_tokens,
        output_tokens=group.output_tokens,
        start_ms=group.start_ms,
        end_ms=group.end_ms,
        timed=group.timed,
        machine=number_of(group.machine),
        sessions=_hashes(group.sessions),
        models=_hashes(map(plain_model, models)),
        turns=_hashes(o.turn_id for o in standing),
    )
    if call.turn_id and call.left_out in (None, "copy") and not _is_own_total(call):
        # A subagent's total stays whole, since the calls under it are taken from it again.
        whole = standing[0] if call.grain == "turn" else call
        counts = whole.counts
        figures = (*counts.totals, counts.cache_read_tokens, counts.cache_write_tokens)
        share = _Share(call.grain, call.purpose == "subagent", figures, whole.credits)
        stone.turn_lookup = turn_lookup_of(call.turn_id)
        stone.share = msgspec.json.encode(share).decode()
    return stone


def _is_own_total(call: Call) -> bool:
    """Whether it is a turn's total, and not that of a subagent within the turn."""
    keys = (call.call_key, *call.partners)
    return call.grain == "turn" and (not call.turn_id or turn_key(call.turn_id) in keys)


def stand_ins(ledger: Ledger, observations: Iterable[Observation]) -> list[Call]:
    """Calls that take from the turns among these what forgotten ones took."""
    turns = {
        (turn_lookup_of(o.turn_id) or 0, sender_number(o.sender)): o
        for o in observations
        if o.grain == "turn" and o.turn_id
    }
    calls = []
    for stone in in_turns(ledger, {lookup for lookup, _ in turns}):
        if turn := turns.get((stone.turn_lookup or 0, stone.sender)):
            share = msgspec.json.decode(stone.share or "", type=_Share)
            record = Observation(
                turn.source,
                f"{stone.lookup:015x}",
                stone.start_ms,
                Counts(*share.counts),
                credits=share.credits,
                turn_id=turn.turn_id,
                purpose="subagent" if share.is_subagent else None,
                sender=turn.sender,
                grain=share.grain,
            )
            calls.append(merge(Evidence(record.call_key, [record], []), SOURCES))
    return calls


def group_from(stone: Tombstone) -> Group:
    return Group(
        key=str(stone.lookup),
        members=(),
        kind=kind_of(stone.kind),
        input_tokens=stone.input_tokens,
        output_tokens=stone.output_tokens,
        start_ms=stone.start_ms,
        end_ms=stone.end_ms,
        timed=stone.timed,
        sessions=frozenset(stone.sessions.split()),
        machine=None if stone.machine is None else str(stone.machine),
    )


def claim_of(call: Call, evidence: Evidence) -> int:
    """As on a hub, where equal totals under one key make another sender's record a copy."""
    totals = (evidence.standing[0] if call.grain == "turn" else call).counts.totals
    return lookup_of(key_of(*totals))


def keys_of(call: Call, evidence: Evidence, shared: Collection[str] = ()) -> set[Key]:
    """Its own keys, and those of whatever else would bring it back. Other calls have `shared`."""
    sender, day = sender_number(call.sender), call.started_at // DAY_MS
    claim = claim_of(call, evidence) if call.counted else None
    keys = {
        Key(lookup_of(key), sender, day, number_of(call.product) if key in shared else None, claim)
        for key in (call.call_key, *call.partners)
    }
    implied = []
    if call.grain == "turn":
        implied.append(_copied_turn(evidence))
        if call.counts.total_tokens and _is_own_total(call):
            implied += [_covered(key, False) for key in (call.call_key, *call.partners)]
        elif call.counts.total_tokens and call.turn_id:
            implied.append(_covered(turn_key(call.turn_id), True))
    elif not _only_repeats(evidence):
        implied += [_repeated(o.family) for o in evidence.standing if o.family]
    return keys | {Key(lookup, sender, day) for lookup in implied}


def implying(call: Call, evidence: Evidence) -> list[int]:
    """The keys, other than its own, under which it would be part of something forgotten."""
    if call.grain == "turn":
        return [_copied_turn(evidence)]
    found = []
    if call.turn_id:
        found.append(_covered(turn_key(call.turn_id), call.purpose == "subagent"))
    if _only_repeats(evidence):
        found += [_repeated(o.family) for o in evidence.standing if o.family]
    return found


def _only_repeats(evidence: Evidence) -> bool:
    return all(o.doubt == "repeat" for o in evidence.standing)


def _copied_turn(evidence: Evidence) -> int:
    group = group_of(evidence)
    return lookup_of(key_of("copied", group.start_ms, group.input_tokens, group.output_tokens))


def _covered(turn: str, is_subagent: bool) -> int:
    """A turn's remainder stood for the calls that were not known yet."""
    return lookup_of(key_of("covered", turn, is_subagent))


def _repeated(family: str) -> int:
    return lookup_of(key_of("repeated", family))
