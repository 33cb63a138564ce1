from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import click
from msgspec.structs import replace

from buddyledger.app.cli import options, output, reading, why_notes
from buddyledger.app.cli.tables import say
from buddyledger.app.cli.why_tables import Screen
from buddyledger.app.config.settings import Settings
from buddyledger.model.errors import UserError
from buddyledger.reports import Connection, caveats
from buddyledger.reports.footnotes import Footnotes, LeftOut, footnotes, left_out
from buddyledger.reports.query import periods
from buddyledger.reports.query.ids import short_ids
from buddyledger.reports.query.matching import Miss, match_filters
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.why.figures import Spending
from buddyledger.reports.why.findings import find
from buddyledger.reports.why.spending import COSTLIEST, spending, usual_unit

JSON_VERSION = 1
_LISTED = Page(20)


class _Result(NamedTuple):
    spending: Spending
    footnotes: Footnotes
    left_out: list[LeftOut]
    misses: list[Miss]
    short: dict[str, str]  # The short ids of its sessions and turns.


@click.command("why")
@options.with_settings("timezone", "currency", "currency_rate")
@click.argument("what", nargs=-1, metavar="[RANGE | SESSION]")
@options.selecting
@click.option(
    "--unit",
    type=click.Choice(list(UNITS)),
    help="Show amounts in this unit. The default is credits if most of the usage has them, "
    "then money, then tokens.",
)
@click.option(
    "--by",
    type=click.Choice(["tool", "turn", "session", "model"]),
    help="Show only the costliest tools, turns, sessions or models.",
)
@click.option(
    "--limit",
    type=int,
    callback=options.check_limit,
    metavar="N",
    help="Show at most this many rows in a list.",
)
@options.table_or_json
def command(
    settings: Settings,
    selection: Selection,
    what: tuple[str, ...],
    unit: str | None,
    by: str | None,
    limit: int | None,
    form: str,
) -> None:
    """Show what drove the spending.

    It covers today unless you give a range or a session's id. RANGE is a day, a month, a length
    such as 7d, a name such as yesterday or last-week, or all.

    \b
    Example: buddyledger why yesterday --project checkout-api
    """
    argument = " ".join(what)
    typed = _narrowed(selection, argument)
    page = Page(limit) if limit else _LISTED if by else COSTLIEST

    def query(db: Connection) -> _Result:
        chosen, misses = match_filters(db, typed)
        found, short = spending(db, chosen, unit or usual_unit(db, chosen), page), {}
        if form == "table":
            short = short_ids(db, (row.id for row in found.sessions), ["session_id"])
            short |= short_ids(db, (row.id for row in found.turns), ["turn_id"])
        return _Result(found, footnotes(db, chosen), left_out(db, chosen), misses, short)

    result = reading.read_lake_or_local(settings, query, scan=True)
    found, misses = result.spending, result.misses
    options.print_misses(misses)
    if misses and not found.session_count and argument in typed.filters.get("session", ()):
        raise UserError(
            f"{argument!r} is neither a range nor a session. A range is 2026-01-31, 2026-01, 7d, "
            "yesterday, last-week or all, for example."
        )
    if form == "json":
        more = {"findings": find(found), **flatten(result.footnotes), "left_out": result.left_out}
        output.print_json(_heading(typed) | flatten(found) | more)
    elif found.total.calls:
        _print(result, typed, by, limit)
    elif not misses:
        wider = " Name a range, as in `buddyledger why 7d`." if typed != selection else ""
        say(f"{_subject(typed)}: no calls.{'' if argument else wider}")


def _narrowed(selection: Selection, what: str) -> Selection:
    """With the range or the session that the argument names. A session comes whole."""
    has_range = selection.since or selection.until
    if not what and (has_range or selection.filters.keys() & {"session", "turn"}):
        return selection
    try:
        since, until = (None, None) if what == "all" else periods.bounds_of(what or "today")
        narrowed = Selection.parse(selection.preferences, since, until, selection.filters)
    except UserError:
        sessions = [*selection.filters.get("session", ()), what]
        return replace(selection, filters={**selection.filters, "session": sessions})
    if has_range:
        raise UserError(f"Give the range either as {what!r} or with --since and --until.")
    return narrowed


def _heading(selection: Selection) -> dict[str, object]:
    since, until = (t and t.replace(tzinfo=None) for t in (selection.since, selection.until))
    return {
        "version": JSON_VERSION,
        "since": since,
        "until": until,
        "timezone": selection.preferences.timezone,
        "currency": selection.preferences.currency,
    }


def _subject(selection: Selection) -> str:
    """The range and the filters in words."""
    named = [
        f"{name} {' or '.join(value or 'unknown' for value in values)}"
        for name, values in selection.filters.items()
    ]
    has_range = selection.since or selection.until
    subject = ", ".join([_period(selection), *named] if has_range or not named else named)
    return subject[0].upper() + subject[1:]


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
        return f"Up to {last}" if selection.until else "In all"
    first = shown(selection.since)
    if first == last:
        return "Today" if first == today else first
    return f"{first} to {last}" if selection.until else f"Since {first}"


def _print(result: _Result, selection: Selection, by: str | None, limit: int | None) -> None:
    found, preferences = result.spending, selection.preferences
    notes = caveats.for_spending(
        found.total, result.footnotes, preferences, found.unit, result.left_out
    )
    screen = Screen(found, preferences, result.short)
    at_least = any(isinstance(note, caveats.WithoutCredits) for note in notes)
    screen.print_heading(_subject(selection), at_least=at_least)
    marks = []
    if by == "tool":
        screen.print_tools(limit)
    elif by == "model":
        screen.print_models(limit)
    elif by:
        screen.print_ranking(by)
    else:
        screen.print_all(limit)
        marks = ["~ marks an estimate."] if any(row.estimated for row in found.parts) else []
    if sentences := marks + why_notes.sentences(notes):
        click.echo()
        say(" ".join(sentences), dim=True)
