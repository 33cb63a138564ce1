"""Subscriptions' windows in words, and as a table with the credit allowance."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from typing import NamedTuple

import click

from buddyledger.app.cli.tables import say, terminal_width
from buddyledger.app.window_words import colour_of, duration, used_share, window_name
from buddyledger.internal.i18n import _
from buddyledger.internal.text import UNKNOWN, amount, padded, text, width_of
from buddyledger.reports.budgets.states import BudgetState
from buddyledger.reports.query.periods import midnight
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.windows import Window

_BAR, _SHORTEST_BAR = 20, 5
_GAP = "  "


class _Row(NamedTuple):
    title: str  # Of its subscription.
    cells: list[str]
    share: float | None = None
    colour: str | None = None


def subscription_name(window: Window, windows: Sequence[Window], preferences: Preferences) -> str:
    """The client, and its folder where `windows` has several of that client's."""
    title = preferences.product_titles[window.product]
    is_alone = len({w.subscription for w in windows if w.product == window.product}) == 1
    return title if is_alone else f"{title} ({text(window.subscription)})"


def verdict(window: Window, now: datetime) -> str:
    """Where the recent pace leads, in a few words."""
    match window.state:
        case "reached":
            return _("limit reached")
        case "runs_out" if window.runs_out_at:
            return _("runs out in {duration}").format(duration=time_until(window.runs_out_at, now))
        case "reset":
            return _("has reset")
        case "idle":
            return _("no recent use")
    return _("lasts")


def window_colour(window: Window) -> str | None:
    if window.share is None:
        return None
    colour = colour_of(window.share)
    return "yellow" if colour == "green" and window.state == "runs_out" else colour


def budget_verdict(state: BudgetState) -> str:
    if state.spent or state.share is None:
        return _("limit reached") if state.spent else _("unknown")
    if state.runs_out_on:
        return _("runs out on {day}").format(day=state.runs_out_on[5:])
    return _("unmatched") if state.unmatched else _("lasts")


def budget_colour(state: BudgetState) -> str:
    colour = colour_of(state.share or 0)
    return "yellow" if colour == "green" and (state.runs_out_on or state.unmatched) else colour


def print_limits(
    windows: Sequence[Window],
    allowance: BudgetState | None,
    preferences: Preferences,
    now: datetime,
) -> None:
    """Each subscription's name stands above its rows, so that a long folder widens no column."""
    rows = [_window_row(window, windows, preferences, now) for window in windows]
    rows += [_allowance_row(allowance, preferences, now)] if allowance else []
    header = _Row("", [_("Window"), _("Used"), _("Resets"), _("At this pace"), _("As of")])
    columns = zip(*(row.cells for row in (header, *rows)), strict=True)
    widths = [max(map(width_of, column)) for column in columns]
    room = min(terminal_width() - sum(widths) - len(_GAP) * len(widths), _BAR)
    bar_width = room if room >= _SHORTEST_BAR else 0
    click.secho(click.unstyle(_line(header, widths, " " * bar_width)), dim=True)
    for title, own in groupby(rows, lambda row: row.title):
        click.secho(title, bold=True)
        for row in own:
            click.echo(_line(row, widths, gauge(row.share, row.colour, bar_width)))
    if any(window.state in ("idle", "reset") for window in windows):
        click.echo()
        say(_("Use since a reading, as on another machine, shows after the next reply."), dim=True)


def gauge(share: float | None, colour: str | None, width: int) -> str:
    """A bar that is full only at the limit."""
    filled = int(min(share or 0, 1) * width)
    bar = click.style("█" * filled, fg=colour) + click.style("·" * (width - filled), dim=True)
    return bar if width else ""


def _line(row: _Row, widths: list[int], bar: str) -> str:
    name, _used, resets, pace, age = map(padded, row.cells, widths)
    used = " " * (widths[1] - width_of(row.cells[1])) + click.style(row.cells[1], fg=row.colour)
    pace = click.style(pace, fg=None if row.colour == "green" else row.colour)
    return _GAP.join(filter(None, (name, used, bar, resets, pace, age))).rstrip()


def _window_row(
    window: Window, windows: Sequence[Window], preferences: Preferences, now: datetime
) -> _Row:
    age = (now - window.read_at.replace(tzinfo=UTC)) / timedelta(minutes=1)
    cells = [
        _GAP + window_name(window.name, window.minutes),
        UNKNOWN if window.share is None else used_share(window.share),
        _reset(window.resets_at.replace(tzinfo=UTC), preferences, now),
        verdict(window, now),
        _("{duration} ago").format(duration=duration(age)) if age >= 1 else _("just now"),
    ]
    title = subscription_name(window, windows, preferences)
    return _Row(title, cells, window.share, window_colour(window))


def _allowance_row(state: BudgetState, preferences: Preferences, now: datetime) -> _Row:
    title = _("Credit allowance: {used} of {limit}").format(
        used=_sign(state) + amount(state.total).full, limit=amount(state.limit).full
    )
    end = midnight(date.fromisoformat(state.last_day) + timedelta(1), preferences.zone)
    used = UNKNOWN if state.share is None else _sign(state) + used_share(state.share)
    resets, pace = _reset(end, preferences, now), budget_verdict(state)
    cells = [_GAP + _("this cycle"), used, resets, pace, _("just now")]
    return _Row(title, cells, state.share, budget_colour(state))


def _sign(state: BudgetState) -> str:
    return "~" if state.estimated else "≥" if state.total and state.unreported_calls else ""


def _reset(moment: datetime, preferences: Preferences, now: datetime) -> str:
    local = moment.astimezone(preferences.zone)
    is_today = local.date() == now.astimezone(preferences.zone).date()
    clock = f"{local:%H:%M}" if is_today else f"{local:%m-%d %H:%M}"
    if moment <= now:
        return clock
    return _("{time}, in {duration}").format(time=clock, duration=time_until(moment, now))


def time_until(moment: datetime, now: datetime) -> str:
    return duration(
        max((moment.replace(tzinfo=moment.tzinfo or UTC) - now) / timedelta(minutes=1), 1)
    )
