import sys

import click

from buddyledger.app.cli import options, output, reading
from buddyledger.app.cli.report_tables import Columns, print_totals
from buddyledger.app.cli.tables import Cell, print_table, say
from buddyledger.app.config.settings import Settings
from buddyledger.internal.i18n import N_, _, ngettext
from buddyledger.internal.text import count, percent
from buddyledger.reports import Connection
from buddyledger.reports.coverage import Coverage, by_source, coverage
from buddyledger.reports.formats import table_of
from buddyledger.reports.labels import Labels, labels_of
from buddyledger.reports.query.grouping import Totals
from buddyledger.reports.query.matching import match_filters
from buddyledger.reports.query.rows import column_names
from buddyledger.reports.query.selection import Selection

_COUNTED: Columns[Coverage] = {
    N_("Calls"): lambda row: count(row.calls),
    N_("Conflicts"): lambda row: count(row.conflicts),
    N_("No counts"): lambda row: count(row.calls_without_counts),
    N_("Plain sum"): lambda row: count(row.claimed_tokens),
    N_("Reconciled"): lambda row: count(row.total_tokens),
}
_UNCOUNTED: Columns[Coverage] = {
    N_("Records"): lambda row: count(row.calls),
    N_("Tokens"): lambda row: count(row.total_tokens),
}


@click.command("coverage")
@options.with_settings("timezone")
@click.option("--by", multiple=True, metavar="NAMES", help="Group by any name that a report takes.")
@options.range_argument
@options.selecting
@options.output_format
def command(settings: Settings, selection: Selection, by: tuple[str, ...], form: str) -> None:
    """Show which sources saw the calls.

    It opens with a summary, and the total that adding up all sources would give.

    \b
    Example: buddyledger coverage --by session --since 7d
    """
    # Rows for every day would push the summary off a screen.
    names = options.dimensions(by, "sources" if form == "table" and sys.stdout.isatty() else "day")
    selection.check(names)

    def query(db: Connection) -> tuple[Totals[Coverage], Totals[Coverage], Labels]:
        chosen, misses = match_filters(db, selection)
        options.print_misses(misses)
        found, uncounted = (coverage(db, chosen, names, counted=c) for c in (True, False))
        labels = labels_of(db, chosen.preferences, found.rows + uncounted.rows)
        return found, uncounted, Labels(labels.short)  # Session details would not fit.

    found, uncounted, labels = reading.read_lake_or_local(settings, query, scan=True)
    names = [*(name for name in names if name != "sources"), "sources"]
    if form == "json":
        report = {"version": 1, "by": names, "rows": found.rows, "total": found.total}
        output.print_json(report | {"uncounted": uncounted.rows})
        return
    if form == "csv":
        output.print_csv(*table_of(found.rows, [*names, *column_names(Coverage)]))
        return
    if not found.rows and not uncounted.rows:
        say(_("No calls match this range and these filters."))
    if found.rows:
        _print_summary(found)
        click.echo()
        print_totals(found, names, _COUNTED, labels)
    if uncounted.rows:
        click.echo()
        say(
            ngettext(
                "Outside the totals: {n:,} record. These are records that may repeat a counted "
                "call, warm-ups, or copies of another user's calls.",
                "Outside the totals: {n:,} records. These are records that may repeat a "
                "counted call, warm-ups, or copies of another user's calls.",
                uncounted.total.calls,
            ).format(n=uncounted.total.calls)
        )
        print_totals(uncounted, names, _UNCOUNTED, labels)


def _print_summary(found: Totals[Coverage]) -> None:
    claimed, total = found.total.claimed_tokens or 0, found.total.total_tokens or 0
    say(
        _(
            "Adding up every record would claim {claimed:,} tokens. The calls used {total:,}."
        ).format(claimed=claimed, total=total)
    )
    click.echo()
    rows: list[list[Cell]] = [
        [
            row.source,
            count(row.calls),
            percent(row.calls / found.total.calls if found.total.calls else None),
            count(row.alone),
            count(row.tokens_alone),
        ]
        for row in by_source(found.rows)
    ]
    print_table(
        [_("Source"), _("Calls seen"), _("Of all"), _("Seen alone"), _("Tokens alone")], rows
    )
