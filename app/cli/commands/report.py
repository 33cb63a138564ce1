from datetime import UTC, datetime
from typing import Any, NamedTuple

import click

from buddyledger.app.cli import budget_notes, credit_notes, options, output, report_tables
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.result_cache.results import SealedAnswer
from buddyledger.internal.text import counted, listed, text
from buddyledger.model.errors import UserError
from buddyledger.reports import Connection, calls, totals
from buddyledger.reports.budgets.states import allowance_among, budget_states, budgets_of
from buddyledger.reports.footnotes import footnotes, left_out
from buddyledger.reports.health import skipped_records
from buddyledger.reports.labels import labels_of
from buddyledger.reports.query.matching import match_filters
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.unit_columns import unit_table
from buddyledger.store import layout

JSON_VERSION = 1
_TABLE_CALLS, _RECENT_DAYS = 50, 14
_LARGEST = {"tokens": "total_tokens", "credits": "credits"}


@click.command("report")
@options.with_settings("timezone", "currency", "currency_rate")
@click.option(
    "--by",
    multiple=True,
    metavar="NAMES",
    help="Group by hour, day, week, month, cycle, session, turn, project, model, product, "
    "purpose, tool, user, machine or team. Separate several names with commas.",
)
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

    This is the default command. It first reads what is new in the clients' files.

    \b
    Example: buddyledger report --by day,model --since 7d
             buddyledger report --by session --sort credits --limit 5
    """
    if per_call and (speed or by):
        raise UserError("--calls lists single calls, so it goes with neither --by nor --speed.")
    names = [] if per_call else options.dimensions(by, "model" if speed else "day")
    selection.check(names)
    if unit == "money" and settings.cost_currency != settings.currency:
        raise UserError(f"Set currency_rate to the number of {settings.currency} for one USD.")
    if reverse and not sort:
        raise UserError("--reverse goes with --sort.")
    is_table = form == "table"
    if is_table and per_call:
        limit = limit or _TABLE_CALLS
    elif is_table and not (by or speed or sort or selection.since or selection.until):
        limit = limit or _RECENT_DAYS
    # The order of ids tells a reader nothing.
    notable = bool(limit) or (is_table and names[0] == "session")
    page = totals.Page(limit, sort=sort, reverse=reverse, notable=notable)
    question = _Question(selection, names, page, unit, per_call, speed, is_table)
    figures = _figures(settings, question)
    options.print_misses(figures.pop("misses"))
    rows, total = figures["rows"], figures["total"]
    if form == "json":
        output.print_json(_heading(selection, names) | figures)
    elif form == "csv" and _names_a_unit() and not speed:
        output.print_csv(*unit_table(rows, names, unit, selection.preferences, per_call=per_call))
    elif form == "csv":
        output.print_csv(list(rows[0] if rows else [*names, *total]), [r.values() for r in rows])
    else:
        _print_table(settings, question, figures)


def _names_a_unit() -> bool:
    source = click.get_current_context().get_parameter_source("unit")
    return source is not click.core.ParameterSource.DEFAULT


class _Question(NamedTuple):
    selection: Selection
    by: list[str]
    page: totals.Page
    unit: str
    per_call: bool
    speed: bool
    is_table: bool


def _figures(settings: Settings, question: _Question) -> dict[str, Any]:
    now, last = datetime.now(UTC).replace(second=0, microsecond=0), None
    if not settings.lake and not question.per_call:
        clocks = question.selection.local_time(), budgets_of(settings.preferences()) and now
        last = SealedAnswer(settings, layout.LAST_REPORT, (question, clocks))
        if figures := last.recall():
            return figures
    from buddyledger.app.cli import reading
    from buddyledger.app.writer.reading import read_local

    if last is None:
        return reading.read_lake_or_local(settings, lambda db: _query(db, question, now), scan=True)
    stamp = reading.refresh(settings, scan=True, listing=last.listing)
    figures = read_local(settings, lambda db: _query(db, question, now))
    if stamp:
        last.keep(stamp, figures)
    return figures


def _query(db: Connection, question: _Question, now: datetime) -> dict[str, Any]:
    typed, by, page, unit, per_call, speed, is_table = question
    selection, misses = match_filters(db, typed)
    if speed:
        found = totals.speed(db, selection, by, page)
    elif per_call:
        total = totals.usage(db, selection, []).total
        rows = calls.list_calls(db, selection, page, newest=True)
        found = totals.Totals(rows, total, max(total["calls"], len(rows)))
    else:
        found = totals.usage(db, selection, by, page, _LARGEST.get(unit, "cost_points"))
    budgets = budget_states(db, selection, now)
    return (
        found._asdict()
        | footnotes(db, selection)
        | {
            "left_out": left_out(db, selection),
            "allowance": allowance_among(budgets),
            "budgets": budgets,
            "skipped_records": skipped_records(db, selection.preferences),
            "misses": misses,
            **({"labels": labels_of(db, selection.preferences, found.rows)} if is_table else {}),
        }
    )


def _print_table(settings: Settings, question: _Question, figures: dict[str, Any]) -> None:
    found = totals.Totals(figures["rows"], figures["total"], figures["groups"])
    unit, preferences = question.unit, question.selection.preferences
    labels, sort = figures["labels"], question.page.sort
    if not found.rows:
        _print_nothing(settings, question.selection)
    elif question.speed:
        report_tables.print_speed(found, question.by, labels)
    else:
        if question.per_call:
            report_tables.print_calls(found.rows, unit, preferences, labels, sort)
            if found.groups > len(found.rows):
                end = "first" if sort else "last"
                say(f"The {end} {len(found.rows)} of {found.groups:,}. See --limit.", dim=True)
        else:
            report_tables.print_usage(found, question.by, unit, preferences, labels, sort)
        if "product" not in question.by:
            report_tables.print_products(figures["products"])
        report_tables.print_notes(found.total, figures["unpriced_models"], unit, preferences)
        if unit == "credits" or (unit == "tokens" and found.total["credits"] is not None):
            credit_notes.print_credits(figures["credits"])
    report_tables.print_left_out(figures["left_out"])
    if skipped := figures["skipped_records"]:
        say(f"Skipped while reading: {counted(skipped, 'record')}. See `buddyledger doctor`.")
    budget_notes.print_budgets(figures["budgets"], preferences.currency)


def _heading(selection: Selection, names: list[str]) -> dict[str, Any]:
    preferences = selection.preferences
    since, until = (t and t.replace(tzinfo=None) for t in (selection.since, selection.until))
    return {
        "version": JSON_VERSION,
        "by": names,
        "since": since,
        "until": until,
        "timezone": preferences.timezone,
        "currency": preferences.currency,
        "credits_currency": preferences.credits_currency,
    }


def _print_nothing(settings: Settings, selection: Selection) -> None:
    if selection != Selection(selection.preferences):
        click.echo("No calls match this range and these filters.")
        return
    if settings.lake:
        click.echo("No hub has published a call to the lake yet.")
        return
    click.echo("No calls yet. Looked in:")
    roots = settings.roots()
    for root in roots:
        click.echo(f"  {root.kind:<{max(len(r.kind) for r in roots)}}  {text(root.path)}")
    products = listed(selection.preferences.product_titles.values(), "or") or "a coding agent"
    click.echo(
        "\nNext:\n"
        f"  Use {products},\n"
        "  then run `buddyledger` again.\n"
        "  For files elsewhere: `buddyledger scan --help` lists a roots option for each.\n"
        "  To receive telemetry too: run `buddyledger setup`."
    )
