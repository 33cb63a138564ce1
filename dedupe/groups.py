"""A call's records so far, reduced to what pairing compares."""

from functools import lru_cache

import msgspec

from buddyledger.dedupe.evidence import Evidence, precedence
from buddyledger.model.pairing import Completeness, Kind, completeness, format_slot
from buddyledger.model.records import Observation


class Group(msgspec.Struct, gc=False):
    """Counts and times are those of one member, so that the store can search by members."""

    key: str
    members: tuple[Evidence, ...]
    kind: Kind
    input_tokens: int | None
    output_tokens: int | None
    start_ms: int
    end_ms: int
    timed: bool
    sessions: frozenset[str]  # A copied call has several, and a subagent's has its thread too.
    machine: str | None


def group_of(evidence: Evidence) -> Group:
    standing = evidence.standing
    best = standing[0] if len(standing) == 1 else min(standing, key=_most_counts)
    input_tokens, output_tokens = best.counts.totals
    start = end = best.observed_at
    timed, failed, machine, product = False, False, None, None
    sessions: set[str | None] = set()
    for o in standing:
        sessions.update((o.session_id, o.session_id and o.thread_id))
        machine = machine or o.known_machine
        product = product or (o.product if o.file_key else None)
        if o.started_at is not None:
            ended = o.ended_at or o.started_at
            # A retried request keeps its id, so the last attempt has the outcome.
            if not timed or ended >= end:
                end, failed = ended, o.status in ("error", "cancelled")
            start, timed = min(start, o.started_at) if timed else o.started_at, True
        elif not timed:
            start = end = min(start, o.observed_at)
    known = frozenset(filter(None, sessions))
    counts = completeness(input_tokens, output_tokens)
    writers = frozenset([(o.client, o.format, o.id_kind) for o in standing])
    repeats = all(o.doubt == "repeat" for o in standing)
    kind = _kind(writers, product, counts, failed, bool(known), repeats)
    return Group(
        evidence.call_id,
        (evidence,),
        kind,
        input_tokens,
        output_tokens,
        start,
        end,
        timed,
        known,
        machine,
    )


def _most_counts(observation: Observation) -> tuple[object, ...]:
    return observation.counts.totals.count(None), precedence(observation)


@lru_cache(maxsize=4096)
def _kind(
    writers: frozenset[tuple[str | None, str, str | None]],
    product: str | None,
    counts: Completeness,
    failed: bool,
    has_session: bool,
    repeats: bool,
) -> Kind:
    slots = {format_slot(client, form) for client, form, _ in writers}
    slots |= {f"{id_kind} id" for _, _, id_kind in writers if id_kind}
    client = min((client for client, _, _ in writers if client), default=None)
    return Kind(client, product, frozenset(slots), counts, failed, has_session, repeats)


def join(a: Group, b: Group) -> Group:
    lead = min(a, b, key=_fitness)
    kind = lead.kind._replace(
        slots=a.kind.slots | b.kind.slots,
        product=a.kind.product or b.kind.product,
        repeats=a.kind.repeats and b.kind.repeats,
    )
    return msgspec.structs.replace(
        lead,
        members=a.members + b.members,
        kind=kind,
        sessions=(a.sessions & b.sessions) or a.sessions or b.sessions,
        machine=a.machine or b.machine,
    )


def _fitness(group: Group) -> tuple[object, ...]:
    counts = ("whole", "placeholder", "partial").index(group.kind.counts)
    return counts, group.kind.client is None, not group.timed, group.key
