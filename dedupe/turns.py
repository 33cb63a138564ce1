"""Rule 6: a turn's total covers its calls, so only the remainder counts beside them."""

from collections import defaultdict

from msgspec.structs import astuple

from buddyledger.usage.counts import Counts, contradiction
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
    left: list[int | None] = []
    for whole, *parts in zip(astuple(turn.counts), *map(astuple, known), strict=True):
        if whole == 0 and not any(parts):
            left.append(0)
        else:
            left.append(None if whole is None or None in parts else whole - sum(parts))
    given, made = left[0] or 0, left[1] or 0
    if given + made <= 0:
        remainder = Counts(*[None if whole is None else 0 for whole in astuple(turn.counts)])
    else:
        remainder = Counts(*left)
        if any(count and count < 0 for count in left) or contradiction(remainder):
            remainder = Counts(max(given, 0), max(made, 0))
    turn.counts, turn.match = remainder, "remainder"
    turn.conflict |= given < 0 or made < 0
    if turn.credits is not None:
        spent = sum(sorted(call.credits or 0 for call in calls))
        turn.credits = max(round(turn.credits - spent, 6), 0.0)
