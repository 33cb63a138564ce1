"""Rule 5: records that no id can join are paired by their counts and times."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from operator import attrgetter

from buddyledger.dedupe.evidence import Evidence, authority
from buddyledger.dedupe.groups import Group, group_of, group_of_tombstone, join_by_rule
from buddyledger.dedupe.matching import match
from buddyledger.model.keys import key_of, lookup_of
from buddyledger.model.pairing import RULES, Candidate, Kind, PairingClass, Rule
from buddyledger.model.policy import Policy
from buddyledger.model.tombstones import Tombstone

_ByKind = dict[Kind, dict[str, Group]]
_class_of = lru_cache(maxsize=4096)(PairingClass)


def pair(
    sender: int, found: list[Evidence], tombstones: Collection[Tombstone], policy: Policy
) -> tuple[list[Evidence], list[Candidate]]:
    """One sender's calls and turns, and a candidate for each id and each tombstone among them."""
    singles: list[Group] = []
    turns: dict[str, list[Group]] = defaultdict(list)
    for evidence in found:
        if evidence.current[0].grain == "call":
            singles.append(group_of(evidence))
        else:
            turns[same_turn_key(group := group_of(evidence))].append(group)
    # The order settles ties among the tombstones of one lookup, so it must not be chance.
    for number, tombstone in enumerate(sorted(tombstones, key=_content)):
        if tombstone.kind:
            singles.append(group_of_tombstone(tombstone, tombstone.kind, number))
    alone = {id(group.members[0]): group for group in singles}
    results, candidates = [], []
    for group in _paired(singles, policy):
        combined, lead = _combine([member.records for member in group.members], group.pairings)
        if combined:
            results.append(combined)
        for member in group.members:
            candidates.append(_candidate(sender, alone[id(member)], lead))
    for key, copies in turns.items():
        combined, lead = _combine([copy.members[0].records for copy in copies], ("same_turn",))
        results += [combined] if combined else []
        candidates += [_candidate(sender, copy, lead, turn=key) for copy in copies]
    return results, candidates


def same_turn_key(turn: Group) -> str:
    """A tool may copy a turn under a new id. It keeps the start, to the millisecond, and usage."""
    return key_of("turn", turn.start_ms, turn.input_tokens, turn.output_tokens)


def _content(tombstone: Tombstone) -> tuple[int, ...]:
    counts = tombstone.input_tokens or 0, tombstone.output_tokens or 0
    return tombstone.lookup, tombstone.end_ms, *counts


def _paired(singles: list[Group], policy: Policy) -> Iterable[Group]:
    """The groups once every rule has had its turn. Members note how they were first paired."""
    groups: _ByKind = defaultdict(dict)
    for group in singles:
        groups[group.kind][group.key] = group
    for number, rule in enumerate(RULES):
        for a, b in list(_pairs(rule, groups, policy)):
            del groups[a.kind][a.key], groups[b.kind][b.key]
            joined = join_by_rule(a, b, rule.name)
            groups[joined.kind][joined.key] = joined
            for side in (a, b):
                if (member := side.members[0]).rule is None:
                    member.pairing_class = _class_of(side.kind, joined.kind.slots)
                    member.rule, member.distance_ms = number, abs(a.end_ms - b.end_ms)
    return [group for of_kind in groups.values() for group in of_kind.values()]


def _pairs(rule: Rule, groups: _ByKind, policy: Policy) -> Iterator[tuple[Group, Group]]:
    partners = _partners(rule, frozenset([kind for kind in groups if groups[kind]]))
    counts_of = attrgetter(*rule.equal) if rule.equal else lambda _: ()
    by_counts: dict[object, list[Group]] = defaultdict(list)
    for kind in partners:
        for group in groups[kind].values():
            by_counts[counts_of(group)].append(group)
    by_counts.pop(None, None)
    for equal in by_counts.values():
        if len(equal) > 1:
            yield from match(rule, equal, partners, policy)


@lru_cache(maxsize=256)
def _partners(rule: Rule, kinds: frozenset[Kind]) -> Mapping[Kind, list[Kind]]:
    """For each kind that the rule can pair, the kinds that it can pair it with."""
    return {a: others for a in kinds if (others := [b for b in kinds if rule.admits(a, b)])}


def _combine(
    records: list[Evidence | Tombstone], pairings: tuple[str, ...]
) -> tuple[Evidence | None, int]:
    """The evidence of one call, unless all of it is forgotten, and the lookup that leads it."""
    if len(records) == 1 and isinstance(only := records[0], Evidence):
        return only, lookup_of(only.current[0].call_key)
    live = sorted([r for r in records if isinstance(r, Evidence)], key=_claim_to_the_id)
    tombstones = tuple([r for r in records if isinstance(r, Tombstone)])
    if not live:
        return None, min(tombstone.lookup for tombstone in tombstones)
    combined = Evidence(live[0].call_id, [], [], tuple(sorted(set(pairings))), tombstones)
    for evidence in live:
        combined.current += evidence.current
        combined.superseded += evidence.superseded
    return combined, lookup_of(combined.current[0].call_key)


def _claim_to_the_id(evidence: Evidence) -> tuple[object, ...]:
    """A sort key that puts first the records whose id the call takes.

    A repeat may have been stored as a call before its client's files were read, and keeps that id.
    """
    claims = [
        (o.doubt != "repeat", o.client is None, o.id_kind is None, authority(o))
        for o in evidence.current
    ]
    return min(claims), evidence.call_id


def _candidate(sender: int, single: Group, lead: int, turn: str | None = None) -> Candidate:
    """`single` is a group of one member. Copies of a turn find each other as a family does."""
    member, family = single.members[0], turn
    if isinstance(records := member.records, Evidence):
        lookup = lookup_of(records.current[0].call_key)
        for observation in records.current:
            family = family or observation.family
    else:
        lookup = records.lookup
    return Candidate(
        lookup,
        sender,
        lead,
        None if turn else member.pairing_class or _class_of(single.kind, single.kind.slots),
        single.input_tokens,
        single.output_tokens,
        single.start_ms,
        single.end_ms,
        min(single.sessions) if len(single.sessions) == 1 else None,
        min(single.machines) if len(single.machines) == 1 else None,
        lookup_of(family) if family else None,
        member.rule,
        member.distance_ms,
    )
