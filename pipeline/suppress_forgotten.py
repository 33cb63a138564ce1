"""Records of a forgotten call that come under a key which was never seen.

Such a record is reconciled like any other, and then deleted in the same transaction if it is the
forgotten call's partner, its copy, or a part of a forgotten turn.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from buddyledger.dedupe import Joined
from buddyledger.dedupe.groups import Group, join
from buddyledger.dedupe.matching import fits
from buddyledger.model.keys import lookup_of, turn_lookup_of
from buddyledger.model.pairing import RULES, SLACK_MS, Rule
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call, Observation
from buddyledger.pipeline import forgetting, reconciling, redaction
from buddyledger.pipeline.reconciling import Outcome, Result
from buddyledger.store.ledger import Ledger
from buddyledger.store.tables import tombstones
from buddyledger.store.tables.forget_queue import place_sessions_again
from buddyledger.store.tables.tombstones import Tombstone, sender_number, text_of

# How long after its call a record may be dated, unless both name the same session.
_LATE_MS = 600_000
_UNPAIRED = (len(RULES), 0)
OwnedKey = tuple[str, str | None]  # A key and its sender.


class _Probe(NamedTuple):
    result: Result
    stone: Tombstone
    rival: tuple[int, int]  # The rule and the distance by which it has a stored partner.


def owned_keys(observations: Iterable[Observation]) -> set[OwnedKey]:
    return {(o.call_key, o.sender) for o in observations}


def take(ledger: Ledger, observations: list[Observation], policy: Policy) -> list[Observation]:
    """Store those that are no forgotten call's, and their calls. Returns the new ones."""
    if not observations or not tombstones.exist(ledger):
        return reconciling.take(ledger, observations, policy)[0]
    allowed = tombstones.not_forgotten(ledger, observations)
    new, outcome = reconciling.take(ledger, allowed, policy)
    if not (new and outcome):
        return new
    arrivals = {o.arrival for o in new}
    stored = (o for o in outcome.related.observations if o.arrival not in arrivals)
    gone = owned_keys(forget_again(ledger, policy, outcome, owned_keys(new) - owned_keys(stored)))
    return [o for o in new if (o.call_key, o.sender) not in gone]


def forget_again(
    ledger: Ledger, policy: Policy, outcome: Outcome, fresh: set[OwnedKey]
) -> list[Observation]:
    """Returns what it deleted, all of which lies under the `fresh` keys."""
    if not fresh:
        return []
    new = [r for r in outcome.results if owned_keys(r[1].standing) <= fresh]
    doomed, vague = _implied(ledger, new, outcome.results)
    gone = {id(call) for call, _ in doomed + vague}
    probes = [
        _Probe(result, redaction.tombstone_of(*result), _UNPAIRED)
        for result in new
        if result[0].grain == "call" and id(result[0]) not in gone
    ]
    probes += _joined_to_stored(outcome, fresh, policy)
    partners, joined = _partners(ledger, probes)
    if not (doomed or partners or vague):
        return []
    related = outcome.related
    removed = forgetting.bury(ledger, related, doomed, outcome.results) if doomed else []
    # A partner adds its keys to the forgotten call, which keeps its one tombstone.
    tombstones.remove(ledger, joined)
    tombstones.add(ledger, {key for r in partners for key in redaction.keys_of(*r)}, joined)
    if owned := owned_keys(o for _, evidence in partners + vague for o in evidence.standing):
        records = [o for o in related.observations if (o.call_key, o.sender) in owned]
        ledger.remove_observations(records)
        related.discard(records)
        removed += records
    reconciling.recompute(ledger, related, policy)
    place_sessions_again(ledger, removed)
    ledger.drop_unused_folders({o.folder for o in removed if o.folder})
    return removed


def _implied(
    ledger: Ledger, new: list[Result], results: list[Result]
) -> tuple[list[Result], list[Result]]:
    """Copies of what was forgotten, the parts of a forgotten turn, and a turn of nothing else.

    Apart from them, the copies without counts. Those leave no tombstone, since their senders'
    next records may show them to be other calls.
    """
    implying = [redaction.implying(*result) for result in new]
    lookups = {lookup_of(key) for call, _ in new for key in (call.call_key, *call.partners)}
    known = tombstones.keys_among(ledger, lookups.union(*implying))
    spent = {lookup_of(c.call_key) for c, _ in new if c.grain == "turn" and not _has_usage(c)}
    emptied = {(t.turn_lookup, t.sender) for t in tombstones.in_turns(ledger, spent)}
    if emptied:
        calls = (call for call, _ in results if call.grain == "call")
        emptied -= {(turn_lookup_of(c.turn_id), sender_number(c.sender)) for c in calls}
    found, vague = [], []
    for (call, evidence), implied in zip(new, implying, strict=True):
        sender, keys = sender_number(call.sender), (call.call_key, *call.partners)
        claims = {k.claim for key in keys for k in known[lookup_of(key)] if k.sender != sender}
        claims.discard(None)
        if claims and call.counts.totals == (None, None):
            vague.append((call, evidence))
        elif (
            (claims and redaction.claim_of(call, evidence) in claims)
            or any(key.sender == sender for lookup in implied for key in known[lookup])
            or (lookup_of(call.call_key), sender) in emptied
        ):
            found.append((call, evidence))
    return found, vague


def _has_usage(call: Call) -> bool:
    return bool(call.counts.total_tokens or call.credits)


def _joined_to_stored(outcome: Outcome, fresh: set[OwnedKey], policy: Policy) -> Iterator[_Probe]:
    """A new record may have taken a stored partner only because its own is gone."""
    pairings = {(c.call_key, c.sender): c for c in outcome.joined.candidates}
    for call, evidence in outcome.results:
        owned = owned_keys(evidence.standing)
        if call.grain == "turn" or owned <= fresh:
            continue
        for key in sorted(owned & fresh):
            own = [o for o in evidence.standing if o.call_key == key[0]]
            alone, how = Joined(own, policy.sources).calls()[0], pairings[key]
            yield _Probe(
                alone, redaction.tombstone_of(*alone), (how.rule or 0, how.distance_ms or 0)
            )


def _partners(ledger: Ledger, probes: Sequence[_Probe]) -> tuple[list[Result], list[Tombstone]]:
    """The probes that pair with a tombstone, one to one, and those tombstones as they are then."""
    near = tombstones.near(ledger, [probe.stone for probe in probes])
    near.sort(key=lambda pair: abs(probes[pair[0]].stone.end_ms - pair[1].end_ms))
    paired: dict[int, Result] = {}
    changed: dict[tuple[int, int], Tombstone] = {}
    for number, rule in enumerate(RULES):
        for index, found in near:
            probe, stone = probes[index], changed.get((found.lookup, found.sender), found)
            is_better = (number, abs(probe.stone.end_ms - stone.end_ms)) < probe.rival
            if index not in paired and is_better and _pairs(rule, probe.stone, stone):
                paired[index] = probe.result
                changed[stone.lookup, stone.sender] = _with_partner(stone, probe.stone)
    return list(paired.values()), list(changed.values())


def _pairs(rule: Rule, new: Tombstone, old: Tombstone) -> bool:
    a, b = redaction.group_from(new), redaction.group_from(old)
    labels = [(new.sessions, old.sessions)]
    if rule.times == "within":
        labels += [(new.models, old.models), (new.turns, old.turns)]
    return (
        rule.admits(a.kind, b.kind)
        and all(getattr(a, name) == getattr(b, name) is not None for name in rule.equal)
        and abs(a.end_ms - b.end_ms) <= rule.reach_ms
        and (None in (a.machine, b.machine) or a.machine == b.machine)
        and not any(x and y and set(x.split()).isdisjoint(y.split()) for x, y in labels)
        and fits(rule, a, b)
        and _could_be_one_call(a, b)
    )


def _could_be_one_call(a: Group, b: Group) -> bool:
    """Stricter than pairing, which mends a wrong pair when a better record comes. This cannot."""
    earlier, later = sorted((a, b), key=lambda group: group.start_ms)
    gap_ms = later.start_ms - earlier.end_ms
    if gap_ms <= SLACK_MS:
        return True
    return not later.timed and (gap_ms <= _LATE_MS or not a.sessions.isdisjoint(b.sessions))


def _with_partner(stone: Tombstone, partner: Tombstone) -> Tombstone:
    group = join(redaction.group_from(stone), redaction.group_from(partner))
    return replace(
        stone,
        kind=text_of(group.kind),
        input_tokens=group.input_tokens,
        output_tokens=group.output_tokens,
        start_ms=group.start_ms,
        end_ms=group.end_ms,
        timed=group.timed,
        machine=stone.machine or partner.machine,
        sessions=" ".join(sorted(group.sessions)),
    )
