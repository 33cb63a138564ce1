"""Reconciles new observations with as little of the store as gives the right calls."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from buddyledger.dedupe import Joined
from buddyledger.dedupe.evidence import Evidence
from buddyledger.dedupe.repeats import fold, revise
from buddyledger.model.keys import lookup_of
from buddyledger.model.policy import Policy
from buddyledger.model.records import FORWARDED_CALL, LOCAL_FIELDS, Call, Observation
from buddyledger.pipeline import redaction
from buddyledger.store.ledger import Ledger
from buddyledger.store.search.candidates import Row
from buddyledger.store.search.related import Related

# Nearly every search ends within these. A new pairing that keeps undoing the next one does not,
# so later rounds load all that lies within a margin, which covers any store after six more.
_EXACT_ROUNDS = 3
_FIRST_MARGIN_MS = 60_000
_MARGIN_GROWTH = 64
Result = tuple[Call, Evidence]


class Outcome(NamedTuple):
    """The calls of a part of the store."""

    related: Related
    joined: Joined
    rows: list[Row]
    results: list[Result]


def take(
    ledger: Ledger, observations: Sequence[Observation], policy: Policy
) -> tuple[list[Observation], Outcome | None]:
    """Store the observations and their calls. Returns those that were not known, and the calls."""
    if not observations:
        return [], None
    related = Related(ledger)
    related.add_linked_to(observations)
    new, revisions = _sort_out(fold(observations), related.observations)
    if revisions:
        ledger.remove_observations([stored for stored, _ in revisions])
        outdated = {stored.arrival for stored, _ in revisions}
        related.observations = [o for o in related.observations if o.arrival not in outdated]
    if written := new + [_renumbered(*revision) for revision in revisions]:
        ledger.add_observations(written)
        related.observations += written
        return new, recompute(ledger, related, policy, {lookup_of(o.call_key) for o in written})
    return new, None


def _sort_out(
    observations: list[Observation], stored: list[Observation]
) -> tuple[list[Observation], list[tuple[Observation, Observation]]]:
    """The new ones, and the stored ones that a repeat changes, each with what it becomes."""
    if not stored:
        return observations, []
    by_key: dict[str, list[Observation]] = defaultdict(list)
    for observation in stored:
        by_key[observation.call_key].append(observation)
    known = {(o.observation_id, o.sender): o for o in stored}
    new: list[Observation] = []
    repeats: dict[str, list[Observation]] = defaultdict(list)
    for observation in observations:
        if (observation.observation_id, observation.sender) in known:
            repeats[observation.call_key].append(observation)
        elif not _came_back(observation, by_key.get(observation.call_key, [])):
            new.append(observation)
    for observation in new:
        by_key[observation.call_key].append(observation)
    revisions = []
    for key, again in repeats.items():
        for repeat in again:
            first = known[repeat.observation_id, repeat.sender]
            if (revised := revise(first, repeat, by_key[key], again)) is not first:
                revisions.append((first, revised))
    return new, revisions


def _came_back(observation: Observation, named: list[Observation]) -> bool:
    """Whether it is a call that this store has sent on as a span, and a Collector passed back."""
    return observation.format == FORWARDED_CALL and any(
        o.format != FORWARDED_CALL or o.counts.totals == observation.counts.totals for o in named
    )


def _renumbered(stored: Observation, revised: Observation) -> Observation:
    """A new number forwards it again. On a hub the number says who was first, so it stays."""
    local = {name: getattr(stored, name) for name in LOCAL_FIELDS}
    is_news = stored.sender is None and replace(revised, **local) != stored
    return replace(revised, arrival=0) if is_news else revised


def recompute(
    ledger: Ledger, related: Related, policy: Policy, written: Collection[int] = ()
) -> Outcome:
    """Replace the calls of what is loaded, after loading whatever else they could change."""
    outcome = settle(ledger, related, policy, written)
    related.candidates.replace(related.rows, outcome.rows)
    keys = {o.call_key for o in related.observations} if related.rows else set()
    ledger.replace_calls(keys | related.discarded_keys, [call for call, _ in outcome.results])
    related.rows = set(outcome.rows)
    return outcome


def settle(
    ledger: Ledger, related: Related, policy: Policy, written: Collection[int] = ()
) -> Outcome:
    """Load and reconcile, without storing anything."""
    asked: set[int] = set()
    rounds = 0
    while True:
        joined = Joined(filter(policy.admits, related.observations), policy.sources)
        rows = related.candidates.rows_of(joined.candidates)
        probes = _in_changed_calls(rows, related.rows, written)
        wanted = related.candidates.rivals(probes, related.lookups)
        if wanted and (rounds := rounds + 1) > _EXACT_ROUNDS:
            margin_ms = _FIRST_MARGIN_MS * _MARGIN_GROWTH ** min(rounds - _EXACT_ROUNDS - 1, 5)
            wanted |= related.candidates.rivals(probes, related.lookups, margin_ms)
        if not wanted:
            unpaired = {row.family for row in rows if row.family and row.rule is None} - asked
            families = {row.family for row in rows if row.family} - asked
            wanted = related.candidates.in_families(families, unpaired) - related.lookups
            asked |= unpaired
        if not wanted:
            break
        related.add(wanted)
    forgotten = redaction.stand_ins(ledger, related.observations)
    return Outcome(related, joined, rows, joined.calls(forgotten))


def _in_changed_calls(rows: list[Row], stored: set[Row], written: Collection[int]) -> list[Row]:
    """A call that is as it was stored cannot want another partner."""
    if not stored:
        return rows
    changed = {row.lead for row in stored.symmetric_difference(rows)}
    changed |= {row.lead for row in rows if row.lookup in written}
    lookups = {row.lookup for row in stored if row.lead in changed}
    changed |= {row.lead for row in rows if row.lookup in lookups}
    return [row for row in rows if row.lead in changed]
