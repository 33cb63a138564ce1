"""A call's records so far, reduced to what pairing compares. Names are compared as hashes."""

from functools import lru_cache, reduce
from typing import NamedTuple

import msgspec

from buddyledger.dedupe.evidence import Evidence, authority
from buddyledger.model.keys import UNOWNED, lookup_of, number_of
from buddyledger.model.pairing import Completeness, Kind, PairingClass, completeness, format_slot
from buddyledger.model.policy import Policy
from buddyledger.model.records import Observation
from buddyledger.model.tombstones import Tombstone

_BY_COMPLETENESS = {"whole": 0, "placeholder": 1, "partial": 2}


class Member(msgspec.Struct, gc=False):
    """The records of one id within a group, and how they were first paired."""

    records: Evidence | Tombstone
    lookup: int
    pairing_class: PairingClass | None = None
    rule: int | None = None
    distance_ms: int | None = None


class Group(msgspec.Struct, gc=False):
    """Counts and times are those of one member, so that the store can search by members."""

    key: str
    members: tuple[Member, ...]
    kind: Kind
    input_tokens: int | None
    output_tokens: int | None
    start_ms: int
    end_ms: int
    timed: bool
    sessions: frozenset[int]  # A copied call has several, and a subagent's has its thread too.
    machines: frozenset[int]  # A copied record has several.
    owner: int = 0
    forgotten: bool = False  # Whether a member is a tombstone.
    pairings: tuple[str, ...] = ()  # The names of the rules that joined its members.
    sent_by: tuple[int, ...] = ()  # As its one member's evidence says.


class Names(NamedTuple):
    models: frozenset[int]
    turns: frozenset[int]


def group_of(evidence: Evidence) -> Group:
    """The group of the observations that share one id."""
    key, current = evidence.call_id, evidence.current
    members = (Member(evidence, lookup_of(current[0].call_key)),)
    if len(current) == 1:
        group = _of_record(key, members, current[0])
    else:
        ranked = sorted(current, key=authority)
        group = reduce(join_by_id, [_of_record(key, members, o) for o in ranked])
    for other in evidence.superseded:
        if (machine := number_of(other.known_machine)) and machine not in group.machines:
            group.machines |= {machine}
    group.owner = evidence.owner
    return group


def _of_record(key: str, members: tuple[Member, ...], o: Observation) -> Group:
    input_tokens, output_tokens, start = o.counts.input_tokens, o.counts.output_tokens, o.started_at
    kind, sessions, machines = _traits(
        o.client,
        o.format,
        o.id_kind,
        o.product if o.file_key else None,
        completeness(input_tokens, output_tokens),
        # A saved response that breaks off has that status too, although its call may have gone on.
        o.status in ("error", "cancelled") and (start is not None or o.client is not None),
        o.doubt == "repeat",
        o.time_guessed,
        o.session_id,
        o.thread_id,
        o.known_machine,
    )
    if start is None:
        start, end, timed = o.observed_at, o.observed_at, False
    else:
        end, timed = o.ended_at or start, True
    return Group(
        key, members, kind, input_tokens, output_tokens, start, end, timed, sessions, machines
    )


@lru_cache(maxsize=4096)
def _traits(
    client: str | None,
    form: str,
    id_kind: str | None,
    product: str | None,
    counts: Completeness,
    failed: bool,
    repeats: bool,
    time_guessed: bool,
    session_id: str | None,
    thread_id: str | None,
    machine: str | None,
) -> tuple[Kind, frozenset[int], frozenset[int]]:
    """The kind, sessions and machine of a record. Most records of a file share them."""
    slots = frozenset([format_slot(client, form), *([f"{id_kind} id"] if id_kind else [])])
    kind = Kind(client, product, slots, counts, failed, bool(session_id), repeats, time_guessed)
    return _shared(kind), _hashes(session_id, session_id and thread_id), _hashes(machine)


@lru_cache(maxsize=4096)
def _shared(kind: Kind) -> Kind:
    """One object for equal kinds, which dictionaries then need not compare field by field."""
    return kind


def _hashes(*names: str | None) -> frozenset[int]:
    return frozenset(number_of(name) or 0 for name in names if name)


def group_of_tombstone(tombstone: Tombstone, kind: Kind, number: int = 0) -> Group:
    """`number` tells apart tombstones with one lookup.

    The key sorts as the forgotten one did, but after that of a live call of which it was a copy.
    """
    return Group(
        f"{tombstone.lookup:015x}~{number}",
        (Member(tombstone, tombstone.lookup),),
        _shared(kind),
        tombstone.input_tokens,
        tombstone.output_tokens,
        tombstone.start_ms,
        tombstone.end_ms,
        tombstone.timed,
        tombstone.sessions,
        tombstone.machines,
        tombstone.sender,
        forgotten=True,
    )


def join_by_id(a: Group, b: Group) -> Group:
    """`a` with what `b`, which has the same id, adds. Where both know something, `a` is right."""
    counted = min(a, b, key=lambda group: (group.input_tokens, group.output_tokens).count(None))
    if a.timed and b.timed:
        # A retried request keeps its id, so the last attempt has the outcome.
        start, last = min(a.start_ms, b.start_ms), b if b.end_ms >= a.end_ms else a
    else:
        last = min(a, b, key=lambda group: (not group.timed, group.kind.time_guessed, group.end_ms))
        start = last.start_ms
    sessions = a.sessions | b.sessions
    kind = Kind(
        min(filter(None, (a.kind.client, b.kind.client)), default=None),
        a.kind.product or b.kind.product,
        a.kind.slots | b.kind.slots,
        counted.kind.counts,
        last.kind.failed,
        bool(sessions),
        a.kind.repeats and b.kind.repeats,
        last.kind.time_guessed,
    )
    return msgspec.structs.replace(
        a,
        kind=_shared(kind),
        input_tokens=counted.input_tokens,
        output_tokens=counted.output_tokens,
        start_ms=start,
        end_ms=last.end_ms,
        timed=last.timed,
        sessions=sessions,
        machines=a.machines | b.machines,
    )


def join_by_rule(a: Group, b: Group, rule: str) -> Group:
    """The group of two that a rule has paired. It has the counts and times of the better one."""
    lead, other = (a, b) if fitness(a) < fitness(b) else (b, a)
    return Group(
        lead.key,
        a.members + b.members,
        _joined_kind(lead.kind, other.kind),
        lead.input_tokens,
        lead.output_tokens,
        lead.start_ms,
        lead.end_ms,
        lead.timed,
        _common(a.sessions, b.sessions),
        _common(a.machines, b.machines),
        b.owner if a.owner == UNOWNED else a.owner,
        a.forgotten or b.forgotten,
        (*a.pairings, *b.pairings, rule),
    )


def _common(a: frozenset[int], b: frozenset[int]) -> frozenset[int]:
    """The sessions or machines that two partners share. An empty set stands for any."""
    return a if a == b else (a & b) or a or b


def fitness(group: Group) -> tuple[int, bool, bool, bool, str]:
    """A sort key that puts first the group whose counts and times are the best to compare."""
    kind = group.kind
    counts = _BY_COMPLETENESS[kind.counts]
    return counts, kind.client is None, not group.timed, kind.time_guessed, group.key


@lru_cache(maxsize=4096)
def _joined_kind(lead: Kind, other: Kind) -> Kind:
    slots, product = lead.slots | other.slots, lead.product or other.product
    repeats = lead.repeats and other.repeats
    return _shared(msgspec.structs.replace(lead, slots=slots, product=product, repeats=repeats))


def names_of(group: Group, policy: Policy) -> Names:
    """The models and the turns that a group's records state."""
    models: frozenset[int] = frozenset()
    turns: frozenset[int] = frozenset()
    for member in group.members:
        if isinstance(records := member.records, Tombstone):
            models, turns = models | records.models, turns | records.turns
        else:
            stated = (
                name for o in records.current for name in (o.model, o.requested_model) if name
            )
            models |= _hashes(*map(policy.plain_model, stated))
            turns |= _hashes(*(o.turn_id for o in records.current))
    return Names(models, turns)
