"""From a call to its tombstones, and from those to what the call took from its turn's total."""

from collections.abc import Collection

from msgspec.structs import replace

from buddyledger.dedupe.evidence import Evidence
from buddyledger.dedupe.groups import (
    Group,
    fitness,
    group_of,
    group_of_tombstone,
    join_by_id,
    join_by_rule,
    names_of,
)
from buddyledger.dedupe.merge import merge
from buddyledger.model.counts import Counts
from buddyledger.model.keys import lookup_of, turn_key, turn_lookup_of
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call, Observation
from buddyledger.model.tombstones import Share, Tombstone


def tombstones_of(call: Call, evidence: Evidence, policy: Policy) -> list[Tombstone]:
    """What replaces a call's observations, and the tombstones that they paired with.

    Records with equal counts share one tombstone, so it takes no second partner of their formats.
    A record that only its time paired keeps its own, so that a partner by counts can displace it.
    """
    if call.grain == "session":
        return [_of_remainder(call, evidence, policy)]
    by_key = {o.call_key: Evidence(o.call_key, [], []) for o in evidence.current}
    for observation in evidence.current:
        by_key[observation.call_key].current.append(observation)
    for observation in evidence.superseded:
        by_key[observation.call_key].superseded.append(observation)
    parts = [(t.lookup, group_of_tombstone(t, t.kind)) for t in evidence.tombstones if t.kind]
    parts += [(lookup_of(key), group_of(own)) for key, own in by_key.items()]
    by_counts: dict[object, tuple[int, Group]] = {}
    for lookup, group in parts:
        same = (
            lookup if group.kind.counts == "partial" else (group.input_tokens, group.output_tokens)
        )
        if same in by_counts:
            lookup, group = by_counts[same][0], join_by_rule(by_counts[same][1], group, "counts")
        by_counts[same] = lookup, group
    sender, is_call = evidence.owner, call.grain == "call"
    made = [_redacted(lookup, sender, g, is_call, policy) for lookup, g in by_counts.values()]
    shares = [(t.turn_lookup, t.share) for t in evidence.tombstones if t.share]
    for place, (turn, share) in enumerate(shares[: len(made)] or [_share_of(call, evidence)]):
        made[place] = replace(made[place], turn_lookup=turn, share=share)
    return made


def _of_remainder(total: Call, evidence: Evidence, policy: Policy) -> Tombstone:
    """A session's later totals hold this remainder too, so it must be taken from them."""
    group, counts = group_of(evidence), total.counts
    group.input_tokens, group.output_tokens = counts.totals
    group.start_ms = group.end_ms = total.started_at
    tombstone = _redacted(lookup_of(total.call_key), evidence.owner, group, False, policy)
    return replace(tombstone, share=Share("session", False, _figures(counts), None))


def _figures(counts: Counts) -> tuple[int | None, int | None, int | None, int | None]:
    return *counts.totals, counts.cache_read_tokens, counts.cache_write_tokens


def _share_of(call: Call, evidence: Evidence) -> tuple[int | None, Share | None]:
    """The turn whose total covers a call, and what the call takes from it."""
    if not call.turn_id or call.left_out not in (None, "copy") or is_turns_total(call):
        return None, None
    # A subagent's total stays whole, since the calls under it are taken from it again.
    whole = call if call.grain == "call" else evidence.current[0]
    share = Share(call.grain, call.purpose == "subagent", _figures(whole.counts), whole.credits)
    return turn_lookup_of(call.turn_id), share


def completed(tombstone: Tombstone, late: Evidence, policy: Policy) -> Tombstone:
    """The tombstone with what records of its own id add, which came after it was forgotten."""
    if tombstone.kind is None:
        return tombstone
    known, added = group_of_tombstone(tombstone, tombstone.kind), group_of(late)
    group = join_by_id(*sorted((known, added), key=lambda group: fitness(group)[0]))
    group.members = known.members + added.members
    fuller = _redacted(tombstone.lookup, tombstone.sender, group, True, policy)
    return replace(fuller, turn_lookup=tombstone.turn_lookup, share=tombstone.share)


def _redacted(lookup: int, sender: int, group: Group, is_call: bool, policy: Policy) -> Tombstone:
    return Tombstone(
        lookup,
        sender,
        group.kind if is_call else None,
        group.input_tokens,
        group.output_tokens,
        group.start_ms,
        group.end_ms,
        group.timed,
        group.machines,
        group.sessions,
        *names_of(group, policy),
    )


def is_turns_total(call: Call) -> bool:
    """Whether a row is a turn's total, and neither a call nor a subagent's total within a turn."""
    return call.grain == "turn" and (not call.turn_id or turn_key(call.turn_id) in call.keys)


def stand_ins(tombstones: Collection[Tombstone], found: list[Evidence]) -> list[Call]:
    """Calls that take from the turns among `found` what the forgotten ones took."""
    if not tombstones:
        return []
    records = (o for evidence in found for o in evidence.current)
    turns = {turn_lookup_of(o.turn_id): o for o in records if o.grain == "turn" and o.turn_id}
    calls = []
    for tombstone in tombstones:
        if (share := tombstone.share) and (turn := turns.get(tombstone.turn_lookup)):
            record = Observation(
                turn.source,
                f"{tombstone.lookup:015x}",
                tombstone.start_ms,
                Counts(*share.counts),
                credits=share.credits,
                turn_id=turn.turn_id,
                purpose="subagent" if share.is_subagent else None,
                grain=share.grain,
            )
            calls.append(merge(Evidence(record.call_key, [record], []), Policy()))
    return calls
