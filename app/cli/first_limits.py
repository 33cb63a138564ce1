"""The overview's limits: a line for each of the most pressing windows and budgets."""

from datetime import datetime
from typing import NamedTuple

import click

from buddyledger.app.cli import budget_notes, window_notes
from buddyledger.app.cli.fitting import cut
from buddyledger.app.cli.tables import heading, terminal_width
from buddyledger.app.window_words import used_share, window_name
from buddyledger.internal.i18n import _
from buddyledger.internal.text import UNKNOWN, padded, width_of
from buddyledger.reports.budgets.setting import ALLOWANCE
from buddyledger.reports.budgets.states import BudgetState
from buddyledger.reports.overview import Overview
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.windows import Window

_LONGEST_NAME, _GAUGE, _NARROW = 24, 10, 70
_URGENCY = {"red": 2, "yellow": 1}


class _Limit(NamedTuple):
    name: str
    share: float | None
    colour: str | None
    verdict: str
    detail: str


def limit_lines(found: Overview, preferences: Preferences, now: datetime, most: int) -> list[str]:
    """A window that has ended says nothing about now, and is left out."""
    windows = [window for window in found.windows if window.state != "reset"]
    limits = [_of_window(window, windows, preferences, now) for window in windows]
    limits += [_of_budget(state, preferences) for state in found.budgets]
    if not limits:
        return []
    pressing = sorted(limits, key=lambda x: (-_URGENCY.get(x.colour or "", 0), -(x.share or 0)))
    shown = sorted(pressing[:most], key=limits.index)
    name_width = min(max(width_of(x.name) for x in shown), _LONGEST_NAME, terminal_width() // 3)
    verdict_width = max(width_of(limit.verdict) for limit in shown)
    lines = [_line(limit, name_width, verdict_width) for limit in shown]
    return [heading(_("Limits"), len(shown), len(limits)), *lines]


def _line(limit: _Limit, name_width: int, verdict_width: int) -> str:
    """The parts that fit, the most needed first."""
    share = UNKNOWN if limit.share is None else used_share(limit.share)
    gauge = window_notes.gauge(limit.share, limit.colour, _GAUGE)
    alarm = limit.colour if limit.colour in _URGENCY else None
    line = (
        f"{padded(cut(limit.name, name_width), name_width)} {click.style(f'{share:>5}', fg=alarm)}"
    )
    for part in (
        *[gauge] * (terminal_width() >= _NARROW),
        click.style(limit.verdict, fg=alarm) + " " * (verdict_width - width_of(limit.verdict)),
        click.style(limit.detail, dim=True),
    ):
        if width_of(click.unstyle(f"{line}  {part}")) <= terminal_width():
            line += f"  {part}"
    return line.rstrip()


def _of_window(
    window: Window, windows: list[Window], preferences: Preferences, now: datetime
) -> _Limit:
    subscription = window_notes.subscription_name(window, windows, preferences)
    return _Limit(
        f"{subscription} {window_name(window.name, window.minutes)}",
        window.share,
        window_notes.window_colour(window),
        window_notes.verdict(window, now),
        _("resets in {duration}").format(duration=window_notes.time_until(window.resets_at, now)),
    )


def _of_budget(state: BudgetState, preferences: Preferences) -> _Limit:
    return _Limit(
        _("Credit allowance") if state.name == ALLOWANCE else budget_notes.name_of(state),
        state.share,
        window_notes.budget_colour(state),
        window_notes.budget_verdict(state),
        budget_notes.used_of_limit(state, preferences.currency),
    )
