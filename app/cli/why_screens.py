"""`why` from top to bottom: what it covers, then a screen for each way of paying."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

import click

from buddyledger.app.cli import why_notes
from buddyledger.app.cli.tables import heading, say
from buddyledger.app.cli.why_tables import Screen
from buddyledger.internal.i18n import _
from buddyledger.internal.text import joined, listed, text
from buddyledger.reports.query import periods
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.why.explanations import Explanation

_MOST_PRODUCTS = 3


def print_screens(
    explanations: Sequence[Explanation],
    selection: Selection,
    short: Mapping[str, str],
    by: str | None,
    limit: int | None,
    *,
    beside_credits: bool,
) -> None:
    preferences = selection.preferences
    screens = [
        Screen(one, preferences, short, beside_credits=beside_credits) for one in explanations
    ]
    statement = screens[0].total()
    if screens[1:]:
        words = _("{first}, and apart from that {second}.")
        statement = words.format(first=screens[0].whole(), second=screens[1].whole())
    say(_("{subject}: {statement}").format(subject=subject(selection), statement=statement))
    for explanation, screen in zip(explanations, screens, strict=True):
        if explanation.paid_in:
            click.echo("\n" + heading(_title(explanation, preferences), 0, 0))
            say(_capitalised(screen.total()))
        _print_screen(screen, explanation, preferences, by, limit)


def _title(explanation: Explanation, preferences: Preferences) -> str:
    products = [row.product or "" for row in explanation.footnotes.products]
    names = [text(preferences.product_titles.get(name, name)) for name in products]
    shown = _(", ").join(names[:_MOST_PRODUCTS] + ["…"] * (len(names) > _MOST_PRODUCTS))
    if explanation.paid_in == "credits":
        return _("Paid in credits: {products}").format(products=shown)
    return _("Paid by subscription or key: {products}").format(products=shown)


def _print_screen(
    screen: Screen,
    explanation: Explanation,
    preferences: Preferences,
    by: str | None,
    limit: int | None,
) -> None:
    sentences = why_notes.sentences(explanation.caveats(preferences))
    if by == "tool":
        screen.print_tools(limit)
    elif by == "model":
        screen.print_models(limit)
    elif by:
        screen.print_ranking(by)
    else:
        screen.print_all(limit)
        if any(row.estimated for row in explanation.spending.parts):
            sentences.insert(0, _("~ marks an estimate."))
    if sentences:
        click.echo()
        say(joined(*sentences), dim=True)


def subject(selection: Selection) -> str:
    """The range and the filters in words."""
    named = [
        f"{_(name.capitalize()).lower()} {listed((v or _('unknown') for v in values), 'or')}"
        for name, values in selection.filters.items()
    ]
    has_range = selection.since or selection.until
    parts = [_period(selection), *named] if has_range or not named else named
    return _capitalised(_(", ").join(parts))


def _capitalised(words: str) -> str:
    return words[0].upper() + words[1:]


def _period(selection: Selection) -> str:
    zone = selection.preferences.zone

    def shown(bound: datetime, *, end: bool = False) -> str:
        day = periods.local_date(bound, zone)
        if bound == periods.midnight(day, zone):
            return str(day - timedelta(end))
        return f"{bound.astimezone(zone):%Y-%m-%d %H:%M}"

    today = str(periods.local_date(datetime.now(UTC), zone))
    last = shown(selection.until, end=True) if selection.until else today
    if selection.since is None:
        return _("Up to {last}").format(last=last) if selection.until else _("In all")
    first = shown(selection.since)
    if first == last:
        return _("Today") if first == today else first
    words = _("{first} to {last}") if selection.until else _("Since {first}")
    return words.format(first=first, last=last)
