import click

from buddyledger.app.cli import options, output, reading
from buddyledger.app.cli.report_tables import Columns, print_totals
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.internal.text import count, counted
from buddyledger.reports import Connection
from buddyledger.reports.coverage import Coverage, coverage
from buddyledger.reports.formats import table_of
from buddyledger.reports.labels import Labels, labels_of
from buddyledger.reports.query.grouping import Totals
from buddyledger.reports.query.matching import match_filters
from buddyledger.reports.query.rows import column_names
from buddyledger.reports.query.selection import Selection

_COUNTED: Columns[Coverage] = {
    "Calls": lambda row: count(row.calls),
    "Conflicts": lambda row: count(row.conflicts),
    "No counts": lambda row: count(row.calls_without_counts),
    "Plain sum": lambda row: count(row.claimed_tokens),
    "Reconciled": lambda row: count(row.total_tokens),
}
_UNCOUNTED: Columns[Coverage] = {
    "Records": lambda row: count(row.calls),
    "Tokens": lambda row: count(row.total_tokens),
}


@click.command("coverage")
@options.with_settings("timezone")
@click.option("--by", multiple=True, metavar="NAMES", help="Group by any name that a report takes.")
@options.selecting
@options.output_format
def command(settings: Settings, selection: Selection, by: tuple[str, ...], form: str) -> None:
    """Show which sources saw the calls.

    It also shows the total that adding up all sources would give.

    \b
    Example: buddyledger coverage --by session --since 7d
    """
    names = options.dimensions(by, "day")
    selection.check(names)

    def query(db: Connection) -> tuple[Totals[Coverage], Totals[Coverage], Labels]:
        chosen, misses = match_filters(db, selection)
        options.print_misses(misses)
        found, uncounted = (coverage(db, chosen, names, t) for t in ("calls", "uncounted"))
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
    if found.rows:
        print_totals(found, names, _COUNTED, labels)
        claimed, total = found.total.claimed_tokens or 0, found.total.total_tokens or 0
        say(f"Adding up every record would claim {claimed:,} tokens. The calls used {total:,}.")
    else:
        click.echo("No calls match.")
    if uncounted.rows:
        click.echo()
        say(
            f"Outside the totals: {counted(uncounted.total.calls, 'record')}. These are "
            "records that may repeat a counted call, warm-ups, or copies of another user's calls."
        )
        print_totals(uncounted, names, _UNCOUNTED, labels)
