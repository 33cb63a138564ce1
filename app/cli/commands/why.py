from typing import NamedTuple

import click
from msgspec.structs import replace

from buddyledger.app.cli import options, output, reading, why_screens
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.internal.i18n import _
from buddyledger.internal.text import joined
from buddyledger.model.errors import UserError
from buddyledger.reports import Connection
from buddyledger.reports.query import periods
from buddyledger.reports.query.ids import short_ids
from buddyledger.reports.query.matching import Miss, match_filters
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.why.explanations import Explanation, explain
from buddyledger.reports.why.spending import COSTLIEST
from buddyledger.reports.why.ways_of_paying import Way, ways_of_paying

JSON_VERSION = 1
_LISTED = Page(20)


class _Result(NamedTuple):
    shown: list[Explanation]  # One for each way of paying, unless a unit was chosen.
    whole: Explanation | None  # For JSON.
    ways: list[Way]
    misses: list[Miss]
    short: dict[str, str]  # The short ids of its sessions and turns.


@click.command("why")
@options.with_settings("timezone", "currency", "currency_rate")
@click.argument("what", nargs=-1, metavar="[RANGE | SESSION]")
@options.selecting
@click.option(
    "--unit",
    type=click.Choice(list(UNITS)),
    help="Show all amounts in this unit. Without it, calls that are paid in credits are explained "
    "in credits, and the others apart in money.",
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
        ways = ways_of_paying(db, chosen)
        if ways[1:] and not unit:
            shown = [explain(db, chosen, None, page, way) for way in ways]
            whole = explain(db, chosen, None, page) if form == "json" else None
        else:
            shown = [whole := explain(db, chosen, unit, page)]
        short: dict[str, str] = {}
        for found in (one.spending for one in shown if form == "table"):
            short |= short_ids(db, (row.id for row in found.sessions), ["session_id"])
            short |= short_ids(db, (row.id for row in found.turns), ["turn_id"])
        return _Result(shown, whole, ways, misses, short)

    shown, whole, ways, misses, short = reading.read_lake_or_local(settings, query, scan=True)
    options.print_misses(misses)
    if misses and not ways and argument in typed.filters.get("session", ()):
        raise UserError(
            _(
                "{word!r} is neither a range nor a session. A range is 2026-01-31, 2026-01, 7d, "
                "yesterday, last-week or all, for example."
            ).format(word=argument)
        )
    if form == "json" and whole:
        apart = [{"paid_in": one.paid_in} | _body(one) for one in shown if one.paid_in]
        output.print_json(_heading(typed) | _body(whole) | {"ways_of_paying": apart})
    elif ways:
        why_screens.print_screens(shown, typed, short, by, limit, beside_credits="credits" in ways)
    elif not misses:
        nothing = _("{subject}: no calls.").format(subject=why_screens.subject(typed))
        hint = _("Name a range, as in `buddyledger why 7d`.")
        say(joined(nothing, hint if typed != selection and not argument else ""))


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
        words = _("Give the range either as {word!r} or with --since and --until.")
        raise UserError(words.format(word=what))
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


def _body(found: Explanation) -> dict[str, object]:
    return {
        **flatten(found.spending),
        "findings": found.findings,
        "cheaper_model": found.cheaper_model,
        **flatten(found.footnotes),
        "left_out": found.left_out,
    }
