"""Credits in words: what was reported, and what is estimated."""

from buddyledger.app.cli.tables import say
from buddyledger.internal.text import amount, counted
from buddyledger.reports.totals import Row


def print_credits(credits: Row) -> None:
    """Says how far the reported credits fall short of the bill, if they do."""
    missing, unestimated = credits["unreported_calls"], credits["unestimated_calls"]
    if not missing:
        return
    reported = credits["reported"]
    known = "unknown" if reported is None else f"at least {amount(reported).full}"
    sentence = f"Credits are {known}: {counted(missing, 'call')} reported none."
    if credits["estimated"] is not None:
        which = f"{missing - unestimated:,} of them" if unestimated else "that"
        sentence += (
            f" At each model's credits per token, {which} would add an estimated "
            f"{amount(credits['estimated']).full}."
        )
    say(sentence, dim=True)
