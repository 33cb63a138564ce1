"""Rule 5: records that no id can join are paired by their counts and times."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from operator import attrgetter

from msgspec.structs import replace

from buddyledger.dedupe.evidence import Evidence, authority
from buddyledger.dedupe.groups import Group, group_of, group_of_tombstone, join_by_rule
from buddyledger.dedupe.matching import match
from buddyledger.dedupe.senders import first_record
from buddyledger.dedupe.sessions import period_of, sessions_of
from buddyledger.model.keys import UNOWNED, key_of, lookup_of
from buddyledger.model.pairing import COPY, RULES, Candidate, Kind, PairingClass, Rule
from buddyledger.model.policy import Policy
from buddyledger.model.tombstones import Tombstone

_ByKind = dict[Kind, dict[str, Group]]
_class_of = lru_cache(maxsize=4096)(PairingClass)


def pair(
    found: Mapping[int, list[Evidence]], tombstones: Collection[Tombstone], policy: Policy
) -> tuple[list[Evidence], list[Candidate]]:
    """The calls and totals of each owner's evidence, and a candidate for each id and tombstone."""
    results: list[Evidence] = []
    candidates: list[Candidate] = []
    singles: dict[int, list[Group]] = defaultdict(list)
    turns: dict[tuple[int, str], list[Group]] = defaultdict(list)
    for owner, own in found.items():
        for evidence in own:
            group = group_of(evidence)
            if len(found) > 1:
                # Of two owners' copies of a record, the one that counts takes an unowned partner.
                group.key += f" {first_record(evidence).arrival:020} {owner}"
                group.sent_by = evidence.sent_by
            if (grain := evidence.current[0].grain) == "call":
                singles[owner].append(group)
            elif grain == "turn":
                turns[owner, _same_turn_key(group)].append(group)
            else:
                results.append(evidence)
                candidates += _session_candidates(evidence, group)
    # The order settles ties among the tombstones of one lookup, so it must not be chance.
    for number, tombstone in enumerate(sorted(tombstones, key=_content)):
        if tombstone.kind:
            singles[tombstone.sender].append(group_of_tombstone(tombstone, tombstone.kind, number))
    alone = {id(group.members[0]): group for own in singles.values() for group in own}
    # Unless some record may be anyone's, each owner's are paired alone, which is faster.
    pools = [list(alone.values())] if UNOWNED in singles else singles.values()
    groups = [group for pool in pools for group in _paired(pool, policy)]
    copies = _copies(groups, policy) if len(singles) > 1 else {}
    for group in groups:
        combined, lead = _combine(group)
        if copies and combined and (copy := copies.get(group.key)):
            combined.copy_keys = _keys(copy)
            lead = min(lead, _combine(copy)[1])  # So that the store loads both or neither.
        if combined and not group.sent_by:
            results.append(combined)
        for member in group.members:
            candidates.append(_candidate(alone[id(member)], lead))
    for (_, key), same in turns.items():
        members = tuple(turn.members[0] for turn in same)
        combined, lead = _combine(replace(same[0], members=members, pairings=("same_turn",)))
        results += [combined] if combined else []
        candidates += [_candidate(turn, lead, turn=key) for turn in same]
    return results, candidates


def _same_turn_key(turn: Group) -> str:
    """A tool may copy a turn under a new id. It keeps the start, to the millisecond, and usage."""
    return key_of("turn", turn.start_ms, turn.input_tokens, turn.output_tokens)


def _session_candidates(total: Evidence, group: Group) -> list[Candidate]:
    """The store finds a session's total by its family, which is the session, and by its end."""
    key, (_, end_ms) = total.current[0].call_key, period_of(total.current[0])
    candidate = _candidate(group, lookup_of(key), turn=key)
    return [replace(candidate, family=session, end_ms=end_ms) for session in sessions_of(total)]


def _content(tombstone: Tombstone) -> tuple[int, ...]:
    counts = tombstone.input_tokens or 0, tombstone.output_tokens or 0
    return tombstone.lookup, tombstone.end_ms, *counts, tombstone.sender


def _paired(singles: list[Group], policy: Policy) -> Iterable[Group]:
    """The groups once every rule has had its turn. Members note how they were first paired."""
    groups = _by_kind(singles)
    for number, rule in enumerate(RULES):
        for a, b in list(_pairs(rule, groups, policy)):
            del groups[a.kind][a.key], groups[b.kind][b.key]
            joined = join_by_rule(a, b, rule.name)
            groups[joined.kind][joined.key] = joined
            for side in (a, b):
                if (member := side.members[0]).rule is None:
                    member.pairing_class = _class_of(
                        side.kind, joined.kind.slots, side.owner == UNOWNED
                    )
                    member.rule, member.distance_ms = number, abs(a.end_ms - b.end_ms)
    return [group for of_kind in groups.values() for group in of_kind.values()]


def _by_kind(groups: list[Group]) -> _ByKind:
    by_kind: _ByKind = defaultdict(dict)
    for group in groups:
        by_kind[group.kind][group.key] = group
    return by_kind


def _copies(groups: list[Group], policy: Policy) -> dict[str, Group]:
    """By a group's key, another owner's group of the same call, which shares no id with it."""
    pairs = _pairs(COPY, _by_kind(groups), policy)
    return {one.key: other for a, b in pairs for one, other in ((a, b), (b, a))}


def _keys(group: Group) -> tuple[str, ...]:
    records = (member.records for member in group.members)
    return tuple(r.current[0].call_key for r in records if isinstance(r, Evidence))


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


def _combine(group: Group) -> tuple[Evidence | None, int]:
    """The evidence of one call, unless all of it is forgotten, and the lookup that leads it."""
    first = group.members[0]
    if len(group.members) == 1 and isinstance(first.records, Evidence):
        return first.records, first.lookup
    records = [member.records for member in group.members]
    live = sorted([r for r in records if isinstance(r, Evidence)], key=_claim_to_the_id)
    tombstones = tuple([r for r in records if isinstance(r, Tombstone)])
    if not live:
        return None, min(tombstone.lookup for tombstone in tombstones)
    pairings = tuple(sorted(set(group.pairings)))
    combined = Evidence(live[0].call_id, [], [], pairings, tombstones, group.owner)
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


@lru_cache(maxsize=4096)
def _only(hashes: frozenset[int]) -> int | None:
    return min(hashes) if len(hashes) == 1 else None


def _candidate(single: Group, lead: int, turn: str | None = None) -> Candidate:
    """The candidate of a group of one member. A total's `turn` key serves as its family."""
    member, kind, family = single.members[0], single.kind, turn
    if isinstance(member.records, Evidence):
        for observation in member.records.current:
            family = family or observation.family
    return Candidate(
        member.lookup,
        single.owner,
        lead,
        None
        if turn
        else member.pairing_class or _class_of(kind, kind.slots, single.owner == UNOWNED),
        single.input_tokens,
        single.output_tokens,
        single.start_ms,
        single.end_ms,
        _only(single.sessions),
        _only(single.machines),
        lookup_of(family) if family else None,
        member.rule,
        member.distance_ms,
    )
