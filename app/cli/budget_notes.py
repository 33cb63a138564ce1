"""Budgets in words for the end of a report, and as a table."""

from collections.abc import Sequence

import click

from buddyledger.app.cli import tables
from buddyledger.app.cli.fitting import has_width, print_fitted
from buddyledger.app.cli.tables import say
from buddyledger.app.misses import describe_budget_misses
from buddyledger.internal.i18n import N_, _, ngettext
from buddyledger.internal.text import Figure, amount, count, joined, percent, symbol_of, text
from buddyledger.reports.budgets.setting import ALLOWANCE
from buddyledger.reports.budgets.states import BudgetState, most_pressing

_IN_A_REPORT = 5
_UNKNOWN_USE = {
    "credits": N_("how many of {limit} are used is unknown, as {calls} reported none."),
    "money": N_("how much of {limit} is used is unknown, as {calls} had no price or counts."),
    "tokens": N_("how many of {limit} are used is unknown, as {calls} had no counts."),
}
_IN_FULL = {"credits": N_("{amount} credits"), "money": "{amount}", "tokens": N_("{amount} tokens")}
_IN_SHORT = {"credits": N_("{amount} cr"), "money": "{amount}", "tokens": N_("{amount} tok")}
_PERIODS = {
    "day": N_("today"),
    "week": N_("this week"),
    "month": N_("this month"),
    "cycle": N_("this cycle"),
}
_LENGTHS = {"day": N_("day"), "week": N_("week"), "month": N_("month"), "cycle": N_("cycle")}


def print_budgets(states: Sequence[BudgetState], currency: str) -> None:
    shown = most_pressing(states, _IN_A_REPORT)
    if shown:
        click.echo()
    for state in shown:
        say(
            _("{subject}: {statement}").format(
                subject=_heading(state), statement=_in_words(state, currency)
            )
        )
    for sentence in describe_budget_misses(shown):
        say(sentence)
    if more := len(states) - len(shown):
        spent = sum(state.spent for state in states) - sum(state.spent for state in shown)
        say(
            _("And {more:,} more, {spent:,} of them spent. See `buddyledger budget`.").format(
                more=more, spent=spent
            ),
            dim=True,
        )


def print_budget_table(states: Sequence[BudgetState], currency: str) -> None:
    rows: list[list[tables.Cell]] = []
    for state in states:
        sign = _sign(state)
        limit, spent, left = (
            _figure(value, state.unit, currency) for value in (state.limit, state.total, state.left)
        )
        with_unit = _(_IN_SHORT[state.unit])
        figures = [
            Figure(sign + spent.full, sign + spent.short, spent.is_amount),
            limit._replace(
                full=with_unit.format(amount=limit.full), short=with_unit.format(amount=limit.short)
            ),
            left,
        ]
        period = _(_LENGTHS[state.period])
        rows.append([name_of(state), period, *figures, _share(state), _verdict(state)])
    header = [N_("Budget"), N_("Period"), N_("Used"), N_("Limit"), N_("Left"), N_("Share")]
    print_fitted(
        [[*header, N_("State")], *rows],
        names=2,
        has_total=False,
        spare=(),
        elastic=["Budget"] * has_width(),
    )
    if any(state.estimated for state in states):
        say(_("~ includes an estimate for the calls that reported no credits."), dim=True)
    if any(state.runs_out_on for state in states):
        say(_("out: the day on which it runs out at the recent pace."), dim=True)
    if any(state.unestimated_calls for state in states):
        say(
            _("Some calls have no figure in their budget's unit, so the use may be higher."),
            dim=True,
        )


def used_of_limit(state: BudgetState, currency: str) -> str:
    used, limit = (
        _figure(value, state.unit, currency).short for value in (state.total, state.limit)
    )
    limit = _(_IN_SHORT[state.unit]).format(amount=limit)
    return _("{used} of {limit}").format(used=_sign(state) + used, limit=limit)


def _sign(state: BudgetState) -> str:
    is_bound = state.left is not None and state.unreported_calls
    return "~" if state.estimated else ">=" if is_bound else ""


def name_of(state: BudgetState) -> str:
    return text(f"{state.name}: {_whose(state)}" if state.each else state.name)


def _share(state: BudgetState) -> str:
    """Only a spent budget reads 100%."""
    share = state.share
    return percent(share if share is None or state.spent else min(share, 0.99))


def _verdict(state: BudgetState) -> str:
    if state.spent or state.left is None:
        return _("spent") if state.spent else _("unknown")
    if state.runs_out_on:
        return _("out {day}").format(day=state.runs_out_on[5:])
    return _("unmatched") if state.unmatched else _("ok")


def _whose(state: BudgetState) -> str:
    each, group = state.each, state.group
    return group or (_("each {dimension}") if group is None else _("no {dimension}")).format(
        dimension=each
    )


def _heading(state: BudgetState) -> str:
    if state.name == ALLOWANCE:
        return _("Credits from {first_day} to {last_day}").format(
            first_day=state.first_day, last_day=state.last_day
        )
    heading = (
        _('Budget "{name}" for {whose}, {period}') if state.each else _('Budget "{name}", {period}')
    )
    return heading.format(name=state.name, whose=_whose(state), period=_(_PERIODS[state.period]))


def _figure(value: float | None, unit: str, currency: str) -> Figure:
    if unit == "tokens":
        return count(value)
    return amount(value, symbol_of(currency) if unit == "money" else "")


def _in_words(state: BudgetState, currency: str) -> str:
    def shown(value: float | None) -> str:
        return _figure(abs(value or 0), state.unit, currency).full

    is_allowance, limit = state.name == ALLOWANCE, shown(state.limit)
    if not is_allowance:
        limit = _(_IN_FULL[state.unit]).format(amount=limit)
    if state.left is None:
        missing = state.unreported_calls
        calls = ngettext("{n:,} call", "{n:,} calls", missing).format(n=missing)
        return _(_UNKNOWN_USE[state.unit]).format(limit=limit, calls=calls)
    used = _used(state).format(used=shown(state.used), estimate=shown(state.estimated), limit=limit)
    sentences = [
        _("{used}, {left}.").format(used=used, left=_left(state).format(amount=shown(state.left)))
    ]
    if pace := _pace(state):
        figures = {"pace": shown(state.per_day), "projected": shown(state.projected)}
        sentences.append(pace.format(day=state.runs_out_on, **figures))
    return joined(*sentences)


def _used(state: BudgetState) -> str:
    if state.used is None:
        return _("an estimated {estimate} of {limit} used")
    if state.estimated:
        return _("at least {used} of {limit} used and an estimated {estimate} more")
    if state.unreported_calls:
        return _("at least {used} of {limit} used")
    return _("{used} of {limit} used")


def _left(state: BudgetState) -> str:
    is_over = (state.left or 0) < 0
    if state.estimated:
        return _("about {amount} over") if is_over else _("about {amount} left")
    if state.unreported_calls:
        return _("at least {amount} over") if is_over else _("at most {amount} left")
    return _("{amount} over") if is_over else _("{amount} left")


def _pace(state: BudgetState) -> str:
    if state.name != ALLOWANCE:
        return _("At the recent pace it will run out on {day}.") if state.runs_out_on else ""
    if state.runs_out_on:
        return _(
            "At the recent pace of {pace} a day you will use {projected}, and run out on {day}."
        )
    return _("At the recent pace of {pace} a day you will use {projected}.")
