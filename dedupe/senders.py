"""On a hub, two users may send the same call. It counts once, and neither revises the other's."""

from collections import defaultdict

from buddyledger.dedupe.evidence import Evidence
from buddyledger.usage.fields import key_of
from buddyledger.usage.records import Call


def settle_claims(results: list[tuple[Call, Evidence]]) -> None:
    """The first sender keeps the call. A later one's is a copy, or its own call if it differs.

    Only here does arrival matter: choosing by content would let a sender take another's row.
    """
    claims: dict[str, list[tuple[Call, str | None]]] = defaultdict(list)
    for call, evidence in sorted(results, key=_first_arrival):
        sender = evidence.standing[0].sender
        keys = [key for key in (call.call_key, call.generation_key) if key]
        earlier = [other for key in keys for other, by in claims[key] if by != sender]
        if earlier:
            call.call_id = key_of(call.call_id, sender)
        if any(call.counts.totals in ((None, None), other.counts.totals) for other in earlier):
            call.counted, call.match = False, "copy"
        elif call.counted:
            call.conflict |= any(other.counts.total_tokens is not None for other in earlier)
            for key in keys:
                claims[key].append((call, sender))


def _first_arrival(result: tuple[Call, Evidence]) -> tuple[int, str]:
    call, evidence = result
    return min(o.arrival for o in evidence.standing + evidence.superseded), call.call_id
