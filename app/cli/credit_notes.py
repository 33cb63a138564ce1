"""Credits in words: what was reported, what is estimated, and what is left."""

import click

from buddyledger.app.cli.tables import amount, counted, say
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


def print_allowance(cycle: Row) -> None:
    click.echo()
    say(f"Credits from {cycle['first_day']} to {cycle['last_day']}: {_state(cycle)}")


def _state(cycle: Row) -> str:
    def shown(name: str) -> str:
        return amount(abs(cycle[name] or 0)).full

    missing = cycle["calls_without_credits"]
    if cycle["left"] is None:
        return (
            f"how many of {shown('credits')} are used is unknown, "
            f"as {counted(missing, 'call')} reported none."
        )
    if cycle["used"] is None:
        used = f"an estimated {shown('estimated')} of {shown('credits')} used"
    else:
        used = f"{'at least ' if missing else ''}{shown('used')} of {shown('credits')} used"
        used += f" and an estimated {shown('estimated')} more" if cycle["estimated"] else ""
    is_over = cycle["left"] < 0
    bound = "at least " if is_over else "at most "
    hedge = "about " if cycle["estimated"] else bound if missing else ""
    ending = f", and run out on {cycle['runs_out_on']}" if cycle["runs_out_on"] else ""
    return (
        f"{used}, {hedge}{shown('left')} {'over' if is_over else 'left'}. At the recent pace of "
        f"{shown('credits_per_day')} a day you will use {shown('projected')}{ending}."
    )
