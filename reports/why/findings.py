"""What stands out in the spending. A finding is a kind with figures, which a front end words."""

from collections.abc import Iterator

import msgspec

from buddyledger.reports.why.figures import Portion, Spending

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


class Finding(msgspec.Struct):
    """The kinds `subagents`, `compactions` and `reasoning` have no further figures."""

    kind: str
    amount: float
    share: float


class BreaksFinding(Finding):
    """Of the kind `idle_breaks`, `model_breaks` or `other_breaks`."""

    breaks: int
    resent_tokens: int


class ToolFinding(Finding):
    tool: str
    uses: int
    added_tokens: int


class LongContextFinding(Finding):
    calls: int
    above_tokens: int


class ModelFinding(Finding):
    model: str
    token_share: float | None


class SessionFinding(Finding):
    session_id: str | None
    project: str | None
    local_time: str


class TurnFinding(SessionFinding):
    turn_id: str
    calls: int


def find(spending: Spending) -> list[Finding]:
    """The few findings that stand out most, in that order. There may be none."""
    if spending.total.calls < _FEWEST:
        return []
    found = [f for f in _candidates(spending) if f.share >= THRESHOLDS.get(f.kind, float("inf"))]
    found.sort(key=lambda finding: -finding.share / THRESHOLDS[finding.kind])
    return found[:MOST_FINDINGS]


def _candidates(spending: Spending) -> Iterator[Finding]:
    def size(row: Portion) -> tuple[float, float]:
        return row.amount or 0, row.share or 0

    for row in spending.cache_breaks:
        yield BreaksFinding(f"{row.cause}_breaks", *size(row), row.breaks, row.resent_tokens)
    for part in spending.parts:
        yield Finding(part.part, *size(part))
    for tool in spending.tools[:1]:
        yield ToolFinding("tool", *size(tool), tool.tool, tool.uses, tool.added_tokens)
    long = spending.long_context
    yield LongContextFinding("long_context", *size(long), long.calls, long.above_tokens)
    for model in spending.models[:1]:
        if model.model and (model.share or 0) >= 2 * (model.token_share or 1):
            yield ModelFinding("model", *size(model), model.model, model.token_share)
    if spending.session_count >= _FEWEST:
        top = spending.sessions[0]
        yield SessionFinding("session", *size(top), top.session_id, top.project, top.local_time)
    if spending.turn_count >= _FEWEST:
        turn = spending.turns[0]
        yield TurnFinding(
            "turn",
            *size(turn),
            turn.session_id,
            turn.project,
            turn.local_time,
            turn.turn_id,
            turn.calls,
        )
