from datetime import UTC, datetime
from typing import Any

import click

from buddyledger.app import access, options, output, report_tables
from buddyledger.app.requests import Request
from buddyledger.app.settings import Settings
from buddyledger.app.tables import counted, say, text
from buddyledger.reports import Connection, calls, totals
from buddyledger.reports.allowance import allowance
from buddyledger.reports.health import skipped_records
from buddyledger.reports.selection import Selection
from buddyledger.usage.errors import UserError

JSON_VERSION = 1
_TABLE_CALLS = 50
_LARGEST = {"tokens": "total_tokens", "credits": "credits"}


@click.command("report")
@options.with_settings("timezone", "currency", "currency_rate")
@click.option(
    "--by",
    multiple=True,
    metavar="NAMES",
    help="Group by hour, day, week, month, cycle, session, project, model, product, purpose, "
    "user, machine or a kept attribute. Combine them with commas.",
)
@options.selecting
@click.option(
    "--unit",
    type=click.Choice(["tokens", "points", "money", "credits"]),
    default="tokens",
    help="What the table shows.",
)
@click.option("--calls", "per_call", is_flag=True, help="List single calls.")
@click.option("--speed", is_flag=True, help="Show first-token time and tokens per second.")
@click.option(
    "--limit", type=click.IntRange(1, 10**12), metavar="N", help="At most this many rows."
)
@options.output_format
def command(
    settings: Settings,
    selection: Selection,
    by: tuple[str, ...],
    unit: str,
    per_call: bool,
    speed: bool,
    limit: int | None,
    form: str,
) -> None:
    """Read what is new, then report. This is the default command.

    \b
    Example: buddyledger report --by day,model --since 7d
    """
    if per_call and (speed or by):
        raise UserError("--calls lists single calls, so it goes with neither --by nor --speed.")
    names = [] if per_call else options.dimensions(by, "model" if speed else "day")
    selection.check(names)
    page = totals.Page(limit or (_TABLE_CALLS if per_call and form == "table" else None))
    preferences = selection.preferences
    with output.progress_line() as show:
        access.refresh(settings, Request("scan", settings.roots()), show)

    def query(db: Connection) -> tuple[totals.Totals, dict[str, Any]]:
        if speed:
            found = totals.speed(db, selection, names, page)
        else:
            found = totals.usage(db, selection, names, page, _LARGEST.get(unit, "cost_points"))
        if per_call:
            found = found._replace(rows=calls.list_calls(db, selection, page, newest=True))
        unpriced = found.total.get("calls_without_price")
        return found, {
            "unpriced_models": totals.unpriced_models(db, selection) if unpriced else [],
            "allowance": allowance(db, preferences, datetime.now(UTC)),
            "skipped_records": skipped_records(db),
        }

    found, more = access.read(settings, query)
    if form == "json":
        output.print_json(
            _heading(selection, names) | {"rows": found.rows, "total": found.total} | more
        )
    elif form == "csv":
        columns = list(found.rows[0]) if found.rows else [*names, *found.total]
        output.print_csv(columns, [list(row.values()) for row in found.rows])
    elif not found.rows:
        _print_nothing(settings, selection)
    elif speed:
        report_tables.print_speed(found, names)
    else:
        if per_call:
            report_tables.print_calls(found.rows, unit, preferences)
            if found.total["calls"] > len(found.rows):
                say(
                    f"The last {len(found.rows)} of {found.total['calls']:,}. See --limit.",
                    dim=True,
                )
        else:
            report_tables.print_usage(found, names, unit, preferences)
        report_tables.print_notes(found.total, more["unpriced_models"], unit, preferences)
    if form == "table":
        if skipped := more["skipped_records"]:
            say(f"Skipped while reading: {counted(skipped, 'record')}. See `buddyledger doctor`.")
        if more["allowance"]:
            report_tables.print_allowance(more["allowance"])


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
    }


def _print_nothing(settings: Settings, selection: Selection) -> None:
    if selection != Selection(selection.preferences):
        click.echo("No calls match this range and these filters.")
        return
    click.echo("No calls yet. Looked in:")
    for root in settings.roots():
        click.echo(f"  {root.kind:<10} {text(root.path)}")
    click.echo(
        "\nNext:\n"
        "  Use CodeBuddy or WorkBuddy, then run `buddyledger` again.\n"
        "  If their files are elsewhere: buddyledger --codebuddy-roots PATH\n"
        "  To receive telemetry too: run `buddyledger serve` and see `buddyledger env`."
    )
