"""Whose call it is, on a hub. It counts once, and no user revises another's.

A record has the owner that its token proves, or that a relay names. One that a relay brought for
nobody whom the hub knows is unowned, and becomes part of whoever's call it joins.

Only here does arrival matter: choosing by content would let a sender take another's row.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from buddyledger.dedupe.evidence import Evidence, Result, gather, stated_totals
from buddyledger.dedupe.sessions import covers
from buddyledger.model.keys import UNOWNED, key_of, sender_number, turn_key
from buddyledger.model.records import Call, Observation

_Totals = tuple[int | None, int | None]


def gather_by_owner(observations: Iterable[Observation]) -> dict[int, list[Evidence]]:
    """Each owner's evidence. UNOWNED is among the owners whenever any record is unowned."""
    sent: dict[str | None, list[Observation]] = defaultdict(list)
    unowned: list[Observation] = []
    for observation in observations:
        (unowned if observation.unowned else sent[observation.sender]).append(observation)
    owned = {sender_number(sender): own for sender, own in sent.items()}
    left = {UNOWNED: _hand_out(unowned, owned)} if unowned else {}
    return {owner: gather(own, owner) for owner, own in owned.items()} | left


def _hand_out(unowned: list[Observation], owned: dict[int, list[Observation]]) -> list[Evidence]:
    """Add each unowned record to those of the first owner who sent its id. Returns the rest.

    One that its owner only repeats is returned as well, marked: it may have paired with another
    user's record, and sending it again must not take it out of that user's call.
    """
    # By key, the formats that each owner sent. The owners are in order of arrival.
    sent: dict[str, dict[int, set[str]]] = defaultdict(dict)
    records = [(o.arrival, owner, o.call_key, o.format) for owner in owned for o in owned[owner]]
    for _, owner, key, form in sorted(records):
        sent[key].setdefault(owner, set()).add(form)
    left = []
    for o in unowned:
        owner, formats = next(iter(sent[o.call_key].items()), (UNOWNED, set()))
        if formats:
            owned[owner].append(o)
        if not formats or (formats == {o.format} and o.grain == "call"):
            left.append(o)
    found = gather(left, UNOWNED)
    for evidence in found:
        evidence.sent_by = tuple(sent[evidence.current[0].call_key])
    return found


def first_record(evidence: Evidence) -> Observation:
    """The earliest of a call's records to arrive from its owner, or from anyone if it has none."""
    records = evidence.current + evidence.superseded
    return min(records, key=lambda o: (o.unowned, o.arrival, o.observation_id))


def adopt(results: list[Result]) -> None:
    """Give each call its owner's name, and an unowned call the owner of what it is a part of."""
    totals = {key for call, _ in results if call.grain != "call" for key in call.keys}
    owners: dict[str, Result] = {}
    session_totals: dict[str | None, list[Result]] = defaultdict(list)
    unowned = []
    for call, evidence in sorted(results, key=_first_arrival):
        if evidence.owner == UNOWNED:
            unowned.append((call, evidence))
            continue
        own = first_record(evidence)
        call.sender, call.user_id = own.sender, own.user_id or call.user_id
        for key in (*_totals_of(call, totals), *_families(evidence)):
            owners.setdefault(key, (call, evidence))
        if call.grain == "session":
            for session in {o.session_id for o in evidence.current}:
                session_totals[session].append((call, evidence))
    for call, evidence in unowned:
        # As in `learn_from_families`, only a record without a partner asks its family.
        wholes = *_totals_of(call, totals), *(() if evidence.pairings else _families(evidence))
        covering = (t for t in session_totals[call.session_id] if covers(t[1], call, evidence))
        if whole := next(chain(filter(None, map(owners.get, wholes)), covering), None):
            call.sender, call.user_id = whole[0].sender, whole[0].user_id or call.user_id
            evidence.owner = whole[1].owner


def _totals_of(call: Call, totals: set[str]) -> Iterator[str]:
    """The keys of the totals that a row is, or is a part of."""
    named = [turn_key(call.turn_id)] if call.turn_id else []
    return (key for key in (*named, *call.keys) if key in totals)


def _families(evidence: Evidence) -> list[str]:
    return [o.family for o in evidence.current if o.family]


def settle_claims(results: list[Result]) -> None:
    """The first owner keeps the call. A later one's is a copy, or its own call if it differs."""
    claims: dict[str, list[tuple[_Totals, int]]] = defaultdict(list)
    copied_turns: set[tuple[str, int]] = set()
    for call, evidence in sorted(results, key=_first_arrival):
        owner = evidence.owner
        # Not a total's remainder, which depends on the calls that each sender knows.
        totals = stated_totals(call, evidence)
        keys = [*call.keys, *evidence.copy_keys]
        earlier = [other for key in keys for other, by in claims[key] if by != owner]
        if earlier:
            call.call_id = key_of(call.call_id, call.sender)
        if any(totals in ((None, None), other) for other in earlier):
            call.left_out = call.match = "copy"
            copied_turns.update((key, owner) for key in keys)
        elif call.counted:
            call.conflict |= any(None not in other for other in earlier)
            for key in keys:
                claims[key].append((totals, owner))
    # The first sender's turn already covers the calls that only the copy's sender knows.
    senders = Counter(call.call_key for call, _ in results)
    for call, evidence in results:
        turn = call.turn_id and turn_key(call.turn_id), evidence.owner
        if turn in copied_turns and senders[call.call_key] == 1:
            call.left_out = call.match = "copy"


def _first_arrival(result: Result) -> tuple[int, str, int]:
    call, evidence = result
    return first_record(evidence).arrival, call.call_id, evidence.owner
