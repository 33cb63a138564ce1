"""What `why` calls things, and its findings as sentences."""

from collections.abc import Callable, Mapping

from buddyledger.internal.i18n import N_, _, ngettext
from buddyledger.internal.text import count, text
from buddyledger.reports.why import findings
from buddyledger.reports.why.figures import CheaperModel

PARTS = {
    "context": N_("Context carried from call to call"),
    "tool_results": N_("Tool results, new and carried"),
    "new_input": N_("Other new input, such as prompts"),
    "output": N_("Output"),
    "reasoning": N_("Reasoning"),
    "subagents": N_("Subagents"),
    "compactions": N_("Compactions"),
    "background": N_("Titles and other background calls"),
    "without_counts": N_("Calls without counts"),
}
CAUSES = {
    "compaction": N_("After a compaction"),
    "model": N_("After a change of model"),
    "idle": N_("After a pause"),
    "other": N_("For no known reason"),
}
_PART_FINDINGS = {
    "reasoning": N_("Reasoning took about {cost}."),
    "subagents": N_("Subagents took {cost}."),
    "compactions": N_("Compactions took {cost}."),
}
InWords = Callable[[float], str]  # An amount with its unit.


def share(value: float | None) -> str:
    return "-" if value is None else "<1%" if 0 < value < 0.005 else f"{value:.0%}"


def calls(number: int) -> str:
    return ngettext("{n:,} call", "{n:,} calls", number).format(n=number)


def _of_total(amount: float | None, part: float | None, in_words: InWords) -> str:
    return _("{amount}, {share} of the total").format(
        amount=in_words(amount or 0), share=share(part)
    )


def sentence(finding: findings.Finding, in_words: InWords, short: Mapping[str, str]) -> str:
    """`short` has the sessions' short ids."""
    cost = _of_total(finding.amount, finding.share, in_words)
    match finding:
        case findings.BreaksFinding():
            cause = _breaks(finding.kind, finding.breaks).format(n=finding.breaks)
            words = _("{cause}. Sending the context again took about {cost}.")
            return words.format(cause=cause, cost=cost)
        case findings.ToolFinding():
            words = _("Results of {tool} took about {cost}.")
            return words.format(tool=text(finding.tool), cost=cost)
        case findings.LongContextFinding():
            words = _("{calls} with a context of over {size} tokens took {cost}.")
            size = count(finding.above_tokens).full
            return words.format(calls=calls(finding.calls), size=size, cost=cost)
        case findings.ModelFinding():
            words = _("{model} took {cost}, for {share} of the tokens.")
            tokens = share(finding.token_share)
            return words.format(model=text(finding.model), cost=cost, share=tokens)
        case findings.TurnFinding():
            words = _("One turn of {calls}, at {time}, took {cost}.")
            return words.format(calls=calls(finding.calls), time=finding.local_time[:16], cost=cost)
        case findings.SessionFinding():
            words = _("One session, {session}, took {cost}.")
            return words.format(session=text(short[str(finding.session_id)]), cost=cost)
    return _(_PART_FINDINGS[finding.kind]).format(cost=cost)


def _breaks(kind: str, number: int) -> str:
    if kind == "idle_breaks":
        return ngettext(
            "{n:,} pause of over five minutes let the cache expire",
            "{n:,} pauses of over five minutes let the cache expire",
            number,
        )
    if kind == "model_breaks":
        return ngettext(
            "{n:,} change of model lost the cache", "{n:,} changes of model lost the cache", number
        )
    return ngettext(
        "{n:,} call missed the cache for no known reason",
        "{n:,} calls missed the cache for no known reason",
        number,
    )


def saving(cheaper: CheaperModel, in_words: InWords) -> str:
    return _(
        "{cheaper}, which you also use, would have saved about {cost}, on the {calls} of {model}. "
        "That is an estimate for the same tokens."
    ).format(
        cheaper=text(cheaper.cheaper),
        cost=_of_total(cheaper.amount, cheaper.share, in_words),
        calls=calls(cheaper.calls),
        model=text(cheaper.model),
    )
