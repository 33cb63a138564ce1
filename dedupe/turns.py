"""Rule 6: a turn's total covers its calls, so only the remainder counts beside them."""

from collections import defaultdict

from msgspec.structs import astuple

from buddyledger.usage.counts import Counts
from buddyledger.usage.fields import turn_key
from buddyledger.usage.records import Call


def cover_turns(calls: list[Call]) -> None:
    # A turn that was copied has several ids.
    turns = {key: c for c in calls if c.grain == "turn" for key in (c.call_key, *c.partners)}
    if not turns:
        return
    covered: dict[str, list[Call]] = defaultdict(list)
    for call in calls:
        turn_id = call.grain == "call" and call.counted and call.turn_id
        if turn_id and (turn := turns.get(turn_key(turn_id))):
            covered[turn.call_key].append(call)
    for key, known in covered.items():
        _subtract(turns[key], known)


def _subtract(turn: Call, calls: list[Call]) -> None:
    known = [call.counts for call in calls if call.counts.total_tokens is not None]
    input_tokens, output_tokens, read, written = (
        None if whole is None else whole - sum(part or 0 for part in parts)
        for whole, *parts in list(zip(*map(astuple, [turn.counts, *known]), strict=True))[:4]
    )
    input_tokens, output_tokens = input_tokens or 0, output_tokens or 0
    remainder = Counts(0, 0)
    if input_tokens + output_tokens > 0:
        # What calls without a split took from the cache stays here, so the turn's sum holds.
        room = max(input_tokens, 0)
        read = read and min(max(read, 0), room)
        written = written and min(max(written, 0), room - (read or 0))
        remainder = Counts(room, max(output_tokens, 0), read, written)
    turn.counts, turn.match = remainder, "remainder"
    turn.conflict |= input_tokens < 0 or output_tokens < 0
    if turn.credits is not None:
        spent = sum(sorted(call.credits or 0 for call in calls))
        turn.credits = max(round(turn.credits - spent, 6), 0.0)
