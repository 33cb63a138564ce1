import click

from buddyledger.app.cli import options, output, reading
from buddyledger.app.cli.bill_tables import print_comparison
from buddyledger.app.config.settings import Settings
from buddyledger.reports import Connection
from buddyledger.reports.bill.comparison import Comparison, compare
from buddyledger.reports.bill.export import read_bill
from buddyledger.reports.formats import table_of
from buddyledger.reports.query.matching import match_filters
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Selection

JSON_VERSION = 1


@click.command("bill")
@options.with_settings()
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(readable=False)
)
@options.filtering
@click.option(
    "--limit",
    type=int,
    default=10,
    callback=options.check_limit,
    metavar="N",
    help="List this many of the turns that differ most. JSON and CSV have every turn.",
)
@options.output_format
def command(
    settings: Settings, selection: Selection, files: tuple[str, ...], limit: int, form: str
) -> None:
    """Compare the vendor's bill with the credits recorded here.

    FILE is the export of usage details from CodeBuddy's or WorkBuddy's site, as xlsx or saved as
    CSV. Nothing of it is stored, and its prompts are never shown.

    \b
    Example: buddyledger bill request-usage-2026-09-30.xlsx
    """
    bill = read_bill(options.expand_paths(files))

    def query(db: Connection) -> Comparison:
        chosen, misses = match_filters(db, selection)
        options.print_misses(misses)
        return compare(db, chosen, bill)

    found = reading.read_lake_or_local(settings, query, scan=True)
    if form == "json":
        output.print_json({"version": JSON_VERSION} | flatten(found))
    elif form == "csv":
        output.print_csv(*table_of(found.turns or found.days, ()))
    else:
        print_comparison(found, selection.preferences, limit)
