"""Subscriptions' windows in words, and as a table with the credit allowance."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

import click

from buddyledger.app.cli.tables import say, terminal_width
from buddyledger.app.window_words import colour_of, duration, used_share, window_name
from buddyledger.internal.i18n import _
from buddyledger.internal.text import UNKNOWN, amount, text, width_of
from buddyledger.reports.budgets.states import BudgetState
from buddyledger.reports.query.periods import midnight
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.windows import Window

_BAR, _SHORTEST_BAR = 20, 5
_GAP = "  "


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


def print_limits(
    windows: Sequence[Window],
    allowance: BudgetState | None,
    preferences: Preferences,
    now: datetime,
) -> None:
    """Each subscription's name stands above its rows, so that a long folder widens no column."""
    rows = [_window_row(window, preferences, now) for window in windows]
    titles = [subscription_name(window, windows, preferences) for window in windows]
    shares = [(window.share, window_colour(window)) for window in windows]
    if allowance:
        rows.append(_allowance_row(allowance, preferences, now))
        titles.append(_allowance_title(allowance))
        colour = colour_of(allowance.share or 0)
        is_short = colour == "green" and allowance.runs_out_on
        shares.append((allowance.share, "yellow" if is_short else colour))
    header = [_("Window"), _("Used"), _("Resets"), _("At this pace"), _("As of")]
    widths = [max(map(width_of, column)) for column in zip(header, *rows, strict=True)]
    room = min(terminal_width() - sum(widths) - len(_GAP) * len(widths), _BAR)
    bar_width = room if room >= _SHORTEST_BAR else 0

    def line(cells: list[str], share: float | None = None, colour: str | None = None) -> str:
        gaps = [" " * (width - width_of(cell)) for cell, width in zip(cells, widths, strict=True)]
        name, used, resets, pace, age = cells
        filled = int(min(share or 0, 1) * bar_width)  # Full only at the limit.
        bar = click.style("█" * filled, fg=colour) + click.style(
            "·" * (bar_width - filled), dim=True
        )
        return _GAP.join(
            [
                name + gaps[0],
                gaps[1] + click.style(used, fg=colour),
                *([" " * bar_width if cells is header else bar] if bar_width else []),
                resets + gaps[2],
                click.style(pace, fg=None if colour == "green" else colour) + gaps[3],
                age,
            ]
        ).rstrip()

    click.secho(click.unstyle(line(header)), dim=True)
    for number, (row, title) in enumerate(zip(rows, titles, strict=True)):
        if not number or title != titles[number - 1]:
            click.secho(title, bold=True)
        click.echo(line(row, *shares[number]))
    if any(window.state in ("idle", "reset") for window in windows):
        click.echo()
        say(_("Use since a reading, as on another machine, shows after the next reply."), dim=True)


def _window_row(window: Window, preferences: Preferences, now: datetime) -> list[str]:
    age = (now - window.read_at.replace(tzinfo=UTC)) / timedelta(minutes=1)
    return [
        _GAP + window_name(window.name, window.minutes),
        UNKNOWN if window.share is None else used_share(window.share),
        _reset(window.resets_at.replace(tzinfo=UTC), preferences, now),
        verdict(window, now),
        _("{duration} ago").format(duration=duration(age)) if age >= 1 else _("just now"),
    ]


def _allowance_title(state: BudgetState) -> str:
    used, limit = _sign(state) + amount(state.total).full, amount(state.limit).full
    return _("Credit allowance: {used} of {limit}").format(used=used, limit=limit)


def _allowance_row(state: BudgetState, preferences: Preferences, now: datetime) -> list[str]:
    end = midnight(date.fromisoformat(state.last_day) + timedelta(1), preferences.zone)
    if state.spent or state.share is None:
        pace = _("limit reached") if state.spent else UNKNOWN
    elif state.runs_out_on:
        pace = _("runs out on {day}").format(day=state.runs_out_on[5:])
    else:
        pace = _("lasts")
    used = UNKNOWN if state.share is None else _sign(state) + used_share(state.share)
    return [_GAP + _("this cycle"), used, _reset(end, preferences, now), pace, _("just now")]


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
