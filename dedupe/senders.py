"""On a hub, two users may send the same call. It counts once, and neither revises the other's."""

from collections import Counter, defaultdict

from buddyledger.dedupe.evidence import Evidence
from buddyledger.model.keys import key_of, turn_key
from buddyledger.model.records import Call

_Totals = tuple[int | None, int | None]


def settle_claims(results: list[tuple[Call, Evidence]]) -> None:
    """The first sender keeps the call. A later one's is a copy, or its own call if it differs.

    Only here does arrival matter: choosing by content would let a sender take another's row.
    """
    claims: dict[str, list[tuple[_Totals, str | None]]] = defaultdict(list)
    copied_turns: set[tuple[str, str | None]] = set()
    for call, evidence in sorted(results, key=_first_arrival):
        sender = call.sender
        # Not a turn's remainder, which depends on the calls that each sender knows.
        totals = (evidence.current[0] if call.grain == "turn" else call).counts.totals
        keys = [call.call_key, *call.partners]
        earlier = [other for key in keys for other, by in claims[key] if by != sender]
        if earlier:
            call.call_id = key_of(call.call_id, sender)
        if any(totals in ((None, None), other) for other in earlier):
            call.left_out = call.match = "copy"
            copied_turns.update((key, sender) for key in keys)
        elif call.counted:
            call.conflict |= any(None not in other for other in earlier)
            for key in keys:
                claims[key].append((totals, sender))
    # The first sender's turn already covers the calls that only the copy's sender knows.
    senders = Counter(call.call_key for call, _ in results)
    for call, _ in results:
        turn = call.turn_id and turn_key(call.turn_id), call.sender
        if turn in copied_turns and senders[call.call_key] == 1:
            call.left_out = call.match = "copy"


def _first_arrival(result: tuple[Call, Evidence]) -> tuple[int, str]:
    call, evidence = result
    return min(o.arrival for o in evidence.current + evidence.superseded), call.call_id
