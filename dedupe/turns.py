"""Rule 6: a turn's total covers its calls, so only the remainder counts beside them."""

from collections import defaultdict

from msgspec.structs import astuple

from buddyledger.model.counts import Counts
from buddyledger.model.keys import turn_key
from buddyledger.model.records import Call

# The labels that a call takes from its turn. Those in one tuple are taken together or not at all.
_PLACE = (("session_id",), ("host_app",), ("project", "folder"))


def cover_turns(calls: list[Call]) -> None:
    """Make each total its remainder. A subagent lies outside its turn's, and may have its own."""
    # A turn that was copied has several ids.
    turns = {key: c for c in calls if c.grain == "turn" for key in c.keys}
    if not turns:
        return
    parts: dict[str, list[Call]] = defaultdict(list)
    for call in calls:
        turn = turns.get(turn_key(call.turn_id)) if call.turn_id and call.counted else None
        if turn and turn is not call:
            parts[turn.call_key].append(call)
    for key, named in parts.items():
        turn, known = turns[key], [call for call in named if call.grain == "call"]
        totals = sorted((c for c in named if c.grain == "turn"), key=lambda c: c.call_key)
        for call in known:
            _learn(call, turn, _PLACE)
        if own := [call for call in known if call.purpose != "subagent"]:
            turn.conflict |= _subtract([turn], own)
        if totals and (delegated := [call for call in known if call.purpose == "subagent"]):
            # More calls are no conflict here: a subagent that was stopped leaves no total.
            _subtract(totals, delegated)


def _learn(call: Call, total: Call, labels: tuple[tuple[str, ...], ...]) -> None:
    for names in labels:
        if getattr(call, names[0]) is None:
            for name in names:
                setattr(call, name, getattr(total, name))


def _subtract(totals: list[Call], calls: list[Call]) -> bool:
    """Take the calls from each total in turn. Returns whether they exceed all of them."""
    if len({total.model for total in totals}) == 1:
        for call in calls:
            _learn(call, totals[0], (("model",),))
    known = [astuple(call.counts) for call in calls if call.counts.total_tokens is not None]
    left = [sum(counts[figure] or 0 for counts in known) for figure in range(4)]
    spent = sum(sorted(call.credits or 0 for call in calls))
    for total in totals:
        rest = list(astuple(total.counts)[:4])
        for figure, whole in enumerate(rest):
            if whole is not None:
                taken = min(whole, left[figure])
                rest[figure], left[figure] = whole - taken, left[figure] - taken
        total.counts, total.match = _remainder(*rest), "remainder"
        if (credits := total.credits) is not None:
            total.credits, spent = max(round(credits - spent, 6), 0.0), max(spent - credits, 0)
    excess = left[0] + left[1]
    if excess >= (totals[-1].counts.total_tokens or 0):
        totals[-1].counts = Counts(0, 0)  # An excess in one count uses up what the other leaves.
    return excess > 0


def _remainder(
    input_tokens: int | None, output_tokens: int | None, read: int | None, written: int | None
) -> Counts:
    if not (input_tokens or output_tokens):
        return Counts(0, 0)
    # What calls without a split took from the cache stays here, so the turn's sum holds.
    room = input_tokens or 0
    read = read and min(read, room)
    return Counts(room, output_tokens or 0, read, written and min(written, room - (read or 0)))
