"""What `why` calls things, and its findings as sentences."""

from collections.abc import Callable, Mapping

from buddyledger.internal.text import count, counted, text
from buddyledger.reports.totals import Row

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


def share(value: float | None) -> str:
    return "-" if value is None else "<1%" if 0 < value < 0.005 else f"{value:.0%}"


def sentence(finding: Row, in_words: Callable[[float], str], short: Mapping[str, str]) -> str:
    """`in_words` gives an amount with its unit, and `short` has the sessions' short ids."""
    cost = f"{in_words(finding['amount'])}, {share(finding['share'])} of the total"
    breaks = finding.get("breaks", 0)
    again = f"Sending the context again took about {cost}."
    match finding["kind"]:
        case "idle_breaks":
            return f"{counted(breaks, 'pause')} of over five minutes let the cache expire. {again}"
        case "model_breaks":
            return f"{counted(breaks, 'change')} of model lost the cache. {again}"
        case "other_breaks":
            return f"{counted(breaks, 'call')} missed the cache for no known reason. {again}"
        case "tool":
            return f"Results of {text(finding['tool'])} took about {cost}."
        case "long_context":
            calls, size = counted(finding["calls"], "call"), count(finding["above_tokens"]).full
            return f"{calls} with a context of over {size} tokens took {cost}."
        case "model":
            tokens = share(finding["token_share"])
            return f"{text(finding['model'])} took {cost}, for {tokens} of the tokens."
        case "session":
            return f"One session, {text(short[finding['session_id']])}, took {cost}."
        case "turn":
            calls = counted(finding["calls"], "call")
            return f"One turn of {calls}, at {finding['local_time'][:16]}, took {cost}."
        case "reasoning":
            return f"Reasoning took about {cost}."
        case kind:
            return f"{PARTS[kind]} took {cost}."
