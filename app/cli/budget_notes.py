"""Budgets in words for the end of a report, and as a table."""

from collections.abc import Sequence

import click

from buddyledger.app.cli import tables
from buddyledger.app.cli.tables import say
from buddyledger.app.misses import describe_budget_misses
from buddyledger.internal.text import Figure, amount, count, counted, percent, symbol_of, text
from buddyledger.reports.budgets.setting import ALLOWANCE
from buddyledger.reports.budgets.states import BudgetState, most_pressing

_IN_A_REPORT = 5
_LACKS = {"credits": "reported none", "money": "had no price or counts", "tokens": "had no counts"}
_SUFFIXES = {"credits": " cr", "money": "", "tokens": " tok"}
_PERIODS = {"day": "today", "week": "this week", "month": "this month", "cycle": "this cycle"}


def print_budgets(states: Sequence[BudgetState], currency: str) -> None:
    shown = most_pressing(states, _IN_A_REPORT)
    if shown:
        click.echo()
    for state in shown:
        say(f"{_heading(state)}: {_in_words(state, currency)}")
    for sentence in describe_budget_misses(shown):
        say(sentence)
    if more := len(states) - len(shown):
        spent = sum(state.spent for state in states) - sum(state.spent for state in shown)
        say(f"And {more:,} more, {spent:,} of them spent. See `buddyledger budget`.", dim=True)


def print_budget_table(states: Sequence[BudgetState], currency: str) -> None:
    rows: list[list[tables.Cell]] = []
    for state in states:
        known = state.left is not None
        sign = "~" if state.estimated else ">=" if known and state.unreported_calls else ""
        limit, spent, left = (
            _figure(value, state.unit, currency) for value in (state.limit, state.total, state.left)
        )
        name = f"{state.name}: {_whose(state)}" if state.each else state.name
        suffix = _SUFFIXES[state.unit]
        figures = [
            Figure(sign + spent.full, sign + spent.short),
            Figure(limit.full + suffix, limit.short + suffix),
            left,
        ]
        rows.append([text(name), state.period, *figures, _share(state), _verdict(state)])
    header = ["Budget", "Period", "Used", "Limit", "Left", "Share", "State"]
    tables.print_table(header, rows, names=2)
    if any(state.estimated for state in states):
        say("~ includes an estimate for the calls that reported no credits.", dim=True)
    if any(state.runs_out_on for state in states):
        say("out: the day on which it runs out at the recent pace.", dim=True)
    if any(state.unestimated_calls for state in states):
        say("Some calls have no figure in their budget's unit, so the use may be higher.", dim=True)


def _share(state: BudgetState) -> str:
    """Only a spent budget reads 100%."""
    share = state.share
    return percent(share if share is None or state.spent else min(share, 0.99))


def _verdict(state: BudgetState) -> str:
    if state.spent or state.left is None:
        return "spent" if state.spent else "unknown"
    if state.runs_out_on:
        return f"out {state.runs_out_on[5:]}"
    return "unmatched" if state.unmatched else "ok"


def _whose(state: BudgetState) -> str:
    each, group = state.each, state.group
    return f"each {each}" if group is None else group or f"no {each}"


def _heading(state: BudgetState) -> str:
    if state.name == ALLOWANCE:
        return f"Credits from {state.first_day} to {state.last_day}"
    whose = f" for {_whose(state)}" if state.each else ""
    return f'Budget "{state.name}"{whose}, {_PERIODS[state.period]}'


def _figure(value: float | None, unit: str, currency: str) -> Figure:
    if unit == "tokens":
        return count(value)
    return amount(value, symbol_of(currency) if unit == "money" else "")


def _in_words(state: BudgetState, currency: str) -> str:
    def shown(value: float | None) -> str:
        return _figure(abs(value or 0), unit, currency).full

    unit, missing = state.unit, state.unreported_calls
    is_allowance = state.name == ALLOWANCE
    limit = (
        shown(state.limit) if is_allowance or unit == "money" else f"{shown(state.limit)} {unit}"
    )
    if state.left is None:
        used = f"how much of {limit} is" if unit == "money" else f"how many of {limit} are"
        return f"{used} used is unknown, as {counted(missing, 'call')} {_LACKS[unit]}."
    if state.used is None:
        used = f"an estimated {shown(state.estimated)} of {limit} used"
    else:
        used = f"{'at least ' if missing else ''}{shown(state.used)} of {limit} used"
        used += f" and an estimated {shown(state.estimated)} more" if state.estimated else ""
    is_over = state.left < 0
    bound = "at least " if is_over else "at most "
    hedge = "about " if state.estimated else bound if missing else ""
    sentence = f"{used}, {hedge}{shown(state.left)} {'over' if is_over else 'left'}."
    ending = f"run out on {state.runs_out_on}" if state.runs_out_on else ""
    if not is_allowance:
        return f"{sentence} At the recent pace it will {ending}." if ending else sentence
    return (
        f"{sentence} At the recent pace of {shown(state.per_day)} a day you will use "
        f"{shown(state.projected)}{ending and f', and {ending}'}."
    )
