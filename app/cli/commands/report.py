from datetime import UTC, datetime

import click

from buddyledger.app.cli import (
    budget_notes,
    options,
    report_files,
    report_notes,
    report_tables,
)
from buddyledger.app.cli.no_calls import print_no_calls
from buddyledger.app.cli.saved import saved_or_read
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.reports.budgets.states import budgets_of
from buddyledger.reports.payment import payment
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.report import CallTable, Report, ReportQuestion, Request, SpeedTable

_TABLE_CALLS, _RECENT_DAYS = 50, 14


@click.command("report")
@options.with_settings("timezone", "currency", "currency_rate")
@click.option(
    "--by",
    multiple=True,
    metavar="NAMES",
    help="Group by hour, day, week, month, cycle, session, turn, project, folder, branch, model, "
    "tier, product, purpose, tool, user, machine or team. Separate several names with commas.",
)
@options.range_argument
@options.selecting
@click.option(
    "--unit",
    type=click.Choice(["tokens", "points", "money", "credits"]),
    default="tokens",
    help="Show amounts in this unit. A CSV then has only that unit's columns.",
)
@click.option("--calls", "per_call", is_flag=True, help="List each call instead of totals.")
@click.option("--speed", is_flag=True, help="Show first-token time and tokens per second.")
@click.option(
    "--sort",
    metavar="NAME",
    help="Sort by tokens, credits, cost, calls, hit (the cache hit rate) or a figure of the JSON, "
    "largest first. A name from --by sorts by that name.",
)
@click.option("--reverse", is_flag=True, help="Reverse the order of --sort.")
@click.option(
    "--limit",
    type=int,
    callback=options.check_limit,
    metavar="N",
    help="Show at most this many rows. Without --sort, these are the latest periods or the "
    "largest groups.",
)
@options.output_format
def command(
    settings: Settings,
    selection: Selection,
    by: tuple[str, ...],
    unit: str,
    per_call: bool,
    speed: bool,
    sort: str | None,
    reverse: bool,
    limit: int | None,
    form: str,
) -> None:
    """Show tokens, credits and cost.

    It first reads what is new in the clients' files. RANGE is as for --range.

    \b
    Example: buddyledger report --by day,model --since 7d
             buddyledger report --by session --sort credits --limit 5
    """
    if per_call and (speed or by):
        raise UserError(_("--calls lists single calls, so it goes with neither --by nor --speed."))
    names = [] if per_call else options.dimensions(by, "model" if speed else "day")
    selection.check(names)
    if unit == "money" and settings.cost_currency != settings.currency:
        raise UserError(
            _("Set currency_rate to the number of {currency} for one USD.").format(
                currency=settings.currency
            )
        )
    if reverse and not sort:
        raise UserError(_("--reverse goes with --sort."))
    is_table = form == "table"
    if is_table and per_call:
        limit = limit or _TABLE_CALLS
    elif is_table and not (by or speed or sort or selection.since or selection.until):
        limit = limit or _RECENT_DAYS
    # The order of ids tells a reader nothing.
    notable = bool(limit) or (is_table and names[0] == "session")
    page = Page(limit, sort=sort, reverse=reverse, notable=notable)
    request = Request(selection, names, page, unit, per_call, speed, with_labels=is_table)
    as_unit = form == "csv" and _names_a_unit()
    if per_call and not is_table:
        report_files.print_calls(settings, request, form, as_unit=as_unit)
        return
    found = _result(settings, request)
    options.print_misses(found.misses)
    if is_table:
        _print_table(settings, request, found)
    else:
        report_files.print_totals(request, found, form, as_unit=as_unit)


def _names_a_unit() -> bool:
    source = click.get_current_context().get_parameter_source("unit")
    return source is not click.core.ParameterSource.DEFAULT


def _result(settings: Settings, request: Request) -> Report:
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    clocks = request.selection.local_time(), budgets_of(settings.preferences()) and now
    depends_on = None if request.per_call else (request, clocks)
    return saved_or_read(settings, Report, ReportQuestion(request, now), depends_on)


def _print_table(settings: Settings, request: Request, found: Report) -> None:
    table, labels, sort = found.table, found.labels, request.page.sort
    unit, preferences = request.unit, request.selection.preferences
    if not table.rows and request.selection == Selection(preferences):
        print_no_calls(settings)
    elif not table.rows:
        say(_("No calls match this range and these filters."))
    elif isinstance(table, SpeedTable):
        report_tables.print_speed(table, request.by, labels)
    else:
        paid = payment(found.footnotes, preferences)
        if isinstance(table, CallTable):
            report_tables.print_calls(table.rows, unit, paid, preferences, labels, sort)
            if table.groups > len(table.rows):
                shown = (
                    _("The first {n} of {total:,}. See --limit.")
                    if sort
                    else _("The last {n} of {total:,}. See --limit.")
                )
                say(shown.format(n=len(table.rows), total=table.groups), dim=True)
        else:
            report_tables.print_usage(table, request.by, unit, paid, preferences, labels, sort)
        if "product" not in request.by:
            report_notes.print_products(found.footnotes.products)
    report_notes.print_caveats(found.caveats(request), unit, preferences)
    budget_notes.print_budgets(found.budgets, preferences.currency)
