"""Rule 5: records that no id can join are paired by their counts and times."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter

from buddyledger.dedupe.evidence import Evidence, precedence
from buddyledger.dedupe.groups import Group, group_of, join
from buddyledger.dedupe.matching import match
from buddyledger.model.keys import key_of
from buddyledger.model.pairing import RULES, Candidate, Kind, Rule, Standing

# The rule's number, the distance, and the slots of the pair.
_FirstPairing = tuple[int, int, frozenset[str]]


def pair(found: list[Evidence]) -> tuple[list[Evidence], list[Candidate]]:
    """One sender's calls and turns, and how each of the given ones fared."""
    alone = {e.call_id: group_of(e) for e in found}
    turns: dict[str, list[Evidence]] = defaultdict(list)
    groups: dict[str, Group] = {}
    for key, group in alone.items():
        if (evidence := group.members[0]).standing[0].grain == "turn":
            turns[_same_turn(group)].append(evidence)
        else:
            groups[key] = group
    first: dict[str, _FirstPairing] = {}
    rules: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for number, rule in enumerate(RULES):
        for a, b in list(_pairs(rule, groups)):
            del groups[a.key], groups[b.key]
            joined = join(a, b)
            groups[joined.key] = joined
            rules[joined.key] = (*rules[a.key], *rules[b.key], rule.name)
            for member in joined.members:
                how = number, abs(a.end_ms - b.end_ms), joined.kind.slots
                first.setdefault(member.call_id, how)
    results, candidates = [], []
    calls = [(group.members, rules.get(key, ()), None) for key, group in groups.items()]
    copies = [(tuple(same), ("same_turn",), family) for family, same in turns.items()]
    for members, pairings, turn in (*calls, *copies):
        results.append(evidence := _combine(members, pairings))
        for member in members:
            key = member.call_id
            candidates.append(_candidate(alone[key], evidence, first.get(key), turn))
    return results, candidates


def _same_turn(turn: Group) -> str:
    """A tool may copy a turn under a new id. It keeps the start, to the millisecond, and usage."""
    return key_of("turn", turn.start_ms, turn.input_tokens, turn.output_tokens)


def _pairs(rule: Rule, groups: dict[str, Group]) -> Iterator[tuple[Group, Group]]:
    partners = _partners(rule, frozenset([group.kind for group in groups.values()]))
    if not partners:
        return
    counts_of = attrgetter(*rule.equal) if rule.equal else lambda _: ()
    by_counts: dict[object, list[Group]] = defaultdict(list)
    for group in groups.values():
        if group.kind in partners:
            by_counts[counts_of(group)].append(group)
    by_counts.pop(None, None)
    for equal in by_counts.values():
        if len(equal) > 1:
            yield from match(rule, equal, partners)


@lru_cache(maxsize=256)
def _partners(rule: Rule, kinds: frozenset[Kind]) -> dict[Kind, list[Kind]]:
    return {a: others for a in kinds if (others := [b for b in kinds if rule.admits(a, b)])}


def _combine(members: tuple[Evidence, ...], pairings: tuple[str, ...]) -> Evidence:
    if len(members) == 1:
        return members[0]
    ordered = sorted(members, key=_claim_to_the_id)
    return Evidence(
        ordered[0].call_id,
        [o for member in ordered for o in member.standing],
        [o for member in ordered for o in member.superseded],
        tuple(sorted(set(pairings))),
    )


def _claim_to_the_id(evidence: Evidence) -> tuple[object, ...]:
    """A repeat was stored as a call before its client could be read, and keeps that id."""
    claims = (
        (o.doubt != "repeat", o.client is None, o.id_kind is None, precedence(o))
        for o in evidence.standing
    )
    return min(claims), evidence.call_id


def _candidate(
    group: Group, call: Evidence, how: _FirstPairing | None, turn: str | None
) -> Candidate:
    standing = group.members[0].standing
    best = standing[0]
    rule, distance, slots = how or (None, None, group.kind.slots)
    return Candidate(
        best.call_key,
        best.sender,
        call.standing[0].call_key,
        None if turn else Standing(group.kind, slots),
        group.input_tokens,
        group.output_tokens,
        group.start_ms,
        group.end_ms,
        min(group.sessions) if len(group.sessions) == 1 else None,
        group.machine,
        turn or best.family or next((o.family for o in standing if o.family), None),
        rule,
        distance,
    )
