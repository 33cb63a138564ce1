"""What `why` calls things, and its findings as sentences."""

from collections.abc import Callable, Mapping

from buddyledger.internal.text import count, counted, text
from buddyledger.reports.why import findings

PARTS = {
    "context": "Context carried from call to call",
    "tool_results": "Tool results, new and carried",
    "new_input": "Other new input, such as prompts",
    "output": "Output",
    "reasoning": "Reasoning",
    "subagents": "Subagents",
    "compactions": "Compactions",
    "background": "Titles and other background calls",
    "without_counts": "Calls without counts",
}
CAUSES = {
    "compaction": "After a compaction",
    "model": "After a change of model",
    "idle": "After a pause",
    "other": "For no known reason",
}
_BREAKS = {
    "idle_breaks": ("pause", "of over five minutes let the cache expire"),
    "model_breaks": ("change", "of model lost the cache"),
    "other_breaks": ("call", "missed the cache for no known reason"),
}


def share(value: float | None) -> str:
    return "-" if value is None else "<1%" if 0 < value < 0.005 else f"{value:.0%}"


def sentence(
    finding: findings.Finding, in_words: Callable[[float], str], short: Mapping[str, str]
) -> str:
    """`in_words` gives an amount with its unit, and `short` has the sessions' short ids."""
    cost = f"{in_words(finding.amount)}, {share(finding.share)} of the total"
    match finding:
        case findings.BreaksFinding():
            noun, effect = _BREAKS[finding.kind]
            again = f"Sending the context again took about {cost}."
            return f"{counted(finding.breaks, noun)} {effect}. {again}"
        case findings.ToolFinding():
            return f"Results of {text(finding.tool)} took about {cost}."
        case findings.LongContextFinding():
            calls, size = counted(finding.calls, "call"), count(finding.above_tokens).full
            return f"{calls} with a context of over {size} tokens took {cost}."
        case findings.ModelFinding():
            tokens = share(finding.token_share)
            return f"{text(finding.model)} took {cost}, for {tokens} of the tokens."
        case findings.TurnFinding():
            calls = counted(finding.calls, "call")
            return f"One turn of {calls}, at {finding.local_time[:16]}, took {cost}."
        case findings.SessionFinding():
            return f"One session, {text(short[str(finding.session_id)])}, took {cost}."
    about = "about " if finding.kind == "reasoning" else ""
    return f"{PARTS[finding.kind]} took {about}{cost}."
