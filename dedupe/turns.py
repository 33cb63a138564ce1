"""Rule 6: a turn's total covers its calls, so only the remainder counts beside them."""

from collections import defaultdict

from msgspec.structs import astuple

from buddyledger.usage.counts import Counts
from buddyledger.usage.fields import turn_key
from buddyledger.usage.records import Call


def cover_turns(calls: list[Call]) -> None:
    turns = {call.call_key: call for call in calls if call.grain == "turn"}
    if not turns:
        return
    covered: dict[str, list[Call]] = defaultdict(list)
    for call in calls:
        if call.grain == "call" and call.turn_id and call.counted:
            covered[turn_key(call.turn_id)].append(call)
    for key in turns.keys() & covered.keys():
        _subtract(turns[key], covered[key])


def _subtract(turn: Call, calls: list[Call]) -> None:
    known = [call.counts for call in calls if call.counts.total_tokens is not None]
    given, made, read, written = (
        None if whole is None else whole - sum(part or 0 for part in parts)
        for whole, *parts in list(zip(*map(astuple, [turn.counts, *known]), strict=True))[:4]
    )
    given, made = given or 0, made or 0
    remainder = Counts(0, 0)
    if given + made > 0:
        # What calls without a split took from the cache stays here, so the turn's sum holds.
        room = max(given, 0)
        read = read and min(max(read, 0), room)
        written = written and min(max(written, 0), room - (read or 0))
        remainder = Counts(room, max(made, 0), read, written)
    turn.counts, turn.match = remainder, "remainder"
    turn.conflict |= given < 0 or made < 0
    if turn.credits is not None:
        spent = sum(sorted(call.credits or 0 for call in calls))
        turn.credits = max(round(turn.credits - spent, 6), 0.0)
