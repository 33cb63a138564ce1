"""What stands out in the spending. A finding is a `kind` with figures, worded where it is shown.

Each has an `amount` and its `share` of the total. These kinds have more:

- `idle_breaks`, `model_breaks`, `other_breaks`: `breaks` and `resent_tokens`
- `tool`: `tool`, `uses` and `added_tokens`
- `long_context`: `calls` and `above_tokens`
- `subagents`, `compactions`, `reasoning`: nothing
- `model`: `model` and `token_share`
- `session`: `session_id`, `project` and `local_time`; `turn` also has `turn_id` and `calls`
"""

from collections.abc import Iterator

from buddyledger.reports.totals import Row

MOST_FINDINGS = 3
LONG_CONTEXT_TOKENS = 150_000
# With fewer calls, sessions or turns than this, one of them is bound to have a large share.
_FEWEST = 5
# The share from which a kind stands out. Findings are ranked by how far they exceed it.
THRESHOLDS = {
    "idle_breaks": 0.1,
    "model_breaks": 0.1,
    "other_breaks": 0.15,
    "compactions": 0.15,
    "tool": 0.25,
    "reasoning": 0.25,
    "turn": 0.35,
    "subagents": 0.35,
    "long_context": 0.35,
    "model": 0.35,
    "session": 0.5,
}


def find(spending: Row) -> list[Row]:
    """The weightiest first, and none if nothing stands out."""
    if spending["total"]["calls"] < _FEWEST:
        return []
    found: list[Row] = [
        {"kind": kind} | {name: row[name] for name in ("amount", "share", *figures)}
        for kind, row, figures in _candidates(spending)
        if (row["share"] or 0) >= THRESHOLDS.get(kind, float("inf"))
    ]
    found.sort(key=lambda finding: -finding["share"] / THRESHOLDS[finding["kind"]])
    return found[:MOST_FINDINGS]


def _candidates(spending: Row) -> Iterator[tuple[str, Row, tuple[str, ...]]]:
    for row in spending["cache_breaks"]:
        yield f"{row['cause']}_breaks", row, ("breaks", "resent_tokens")
    for row in spending["parts"]:
        yield row["part"], row, ()
    for row in spending["tools"][:1]:
        yield "tool", row, ("tool", "uses", "added_tokens")
    yield "long_context", spending["long_context"], ("calls", "above_tokens")
    for row in spending["models"][:1]:
        if row["model"] and (row["share"] or 0) >= 2 * (row["token_share"] or 1):
            yield "model", row, ("model", "token_share")
    place = ("session_id", "project", "local_time")
    if spending["session_count"] >= _FEWEST:
        yield "session", spending["sessions"][0], place
    if spending["turn_count"] >= _FEWEST:
        yield "turn", spending["turns"][0], (*place, "turn_id", "calls")
