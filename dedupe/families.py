"""Rule 5: an unpaired record learns from the paired ones of its family, such as its trace."""

from collections import defaultdict

from buddyledger.dedupe.evidence import Result
from buddyledger.model.records import Call

# The labels that a family shares. Those in one tuple are taken together or not at all.
_SHARED = (("session_id",), ("turn_id",), ("project", "folder"))


def learn_from_families(results: list[Result]) -> None:
    joined: dict[str, list[Call]] = defaultdict(list)
    unpaired: list[tuple[Call, str]] = []
    stated_turns: set[tuple[str, str | None]] = set()
    for call, evidence in results:
        families = [o.family for o in evidence.current if o.family]
        if not families or call.grain == "turn":
            continue
        if len(families) < len(evidence.current) or evidence.pairings:
            for family in set(families):
                joined[family].append(call)
            stated_turns.update((o.family, o.turn_id) for o in evidence.current if o.family)
        else:
            unpaired.append((call, families[0]))
    shared = {family: _agreed(joined[family]) for family in {family for _, family in unpaired}}
    for call, family in unpaired:
        # Two sources may each have their own name for a turn. It takes the one that prevailed.
        is_renamed = (family, call.turn_id) in stated_turns
        for names, values in shared[family]:
            if getattr(call, names[0]) is None or (is_renamed and names == ("turn_id",)):
                for name, value in zip(names, values, strict=True):
                    setattr(call, name, value)
        if call.left_out == "repeat" and not joined[family]:
            call.left_out = None  # Nothing that it could repeat has been seen.


def _agreed(calls: list[Call]) -> list[tuple[tuple[str, ...], tuple[object, ...]]]:
    """The shared labels on which a family's paired calls agree, each as names and values."""
    agreed: list[tuple[tuple[str, ...], tuple[object, ...]]] = []
    for names in _SHARED:
        stated = {_values(call, names) for call in calls if getattr(call, names[0])}
        # A subagent has a turn of its own within its parent's.
        main = {_values(c, names) for c in calls if c.purpose == "main" and getattr(c, names[0])}
        if len(candidates := main or stated) == 1:
            agreed.append((names, candidates.pop()))
    return agreed


def _values(call: Call, names: tuple[str, ...]) -> tuple[object, ...]:
    return tuple(getattr(call, name) for name in names)
