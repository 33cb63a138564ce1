import sys
from datetime import UTC, datetime

import click

from buddyledger.app.cli import budget_notes, options, output, reading
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.misses import describe_budget_misses
from buddyledger.internal.i18n import _
from buddyledger.internal.text import text
from buddyledger.model.errors import UserError
from buddyledger.reports import Connection
from buddyledger.reports.budgets.states import BudgetState, budget_states, budgets_of
from buddyledger.reports.formats import table_of
from buddyledger.reports.query.matching import match_filters
from buddyledger.reports.query.selection import Selection

JSON_VERSION = 1
# The exit code for a spent budget differs from an error's 1, and from a wrong option's 2.
SPENT = 3
_EXAMPLE = '[[budgets]]\ncredits = 500\nperiod = "week"'


@click.command("budget")
@options.with_settings("budgets", "monthly_credits")
@click.argument("names", metavar="[BUDGET]...", nargs=-1)
@options.filtering
@options.output_format
def command(settings: Settings, selection: Selection, names: tuple[str, ...], form: str) -> None:
    """Show how much of each budget is used.

    The exit code is 3 if a budget is spent. Names and filters choose which budgets are shown,
    and do not change their figures.

    \b
    Example: buddyledger budget --user ana
    """
    titles = [budget.title for budget in budgets_of(selection.preferences)]
    if unknown := [name for name in names if name not in titles]:
        existing = ", ".join(titles) or _("none")
        raise UserError(
            _("There is no budget {unknown!r}. Set: {existing}.").format(
                unknown=unknown[0], existing=existing
            )
        )

    def query(db: Connection) -> list[BudgetState]:
        view, misses = match_filters(db, selection)
        states = budget_states(db, view, datetime.now(UTC))
        options.print_misses(misses)
        return [state for state in states if not names or state.name in names]

    states = reading.read_lake_or_local(settings, query, scan=True) if titles else []
    for sentence in describe_budget_misses(states):
        click.echo(text(sentence), err=True)
    if form == "json":
        heading = {"version": JSON_VERSION, "currency": settings.currency}
        output.print_json(heading | {"budgets": states})
    elif form == "csv":
        output.print_csv(*table_of(states, ["name"]))
    elif states:
        budget_notes.print_budget_table(states, settings.currency)
    elif titles:
        say(_("No budget applies to these filters."))
    else:
        say(
            _("No budget is set. Add one to the end of {config}, such as:").format(
                config=settings.config
            )
        )
        click.echo(f"\n{_EXAMPLE}")
    if any(state.spent for state in states):
        sys.exit(SPENT)
