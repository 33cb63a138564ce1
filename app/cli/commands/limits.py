from datetime import UTC, datetime

import click
from msgspec.structs import replace

from buddyledger.app.cli import options, output, reading, window_notes
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.reading import read_local
from buddyledger.internal.i18n import _
from buddyledger.reports.budgets.states import allowance_among, budget_states
from buddyledger.reports.formats import table_of
from buddyledger.reports.query.rows import column_names
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.windows import Window, subscription_windows

JSON_VERSION = 1


@click.command("limits")
@options.with_settings("timezone", "monthly_credits")
@options.output_format
def command(settings: Settings, form: str) -> None:
    """Show how close each subscription is to its limits.

    For each window of Codex and Claude Code: the share used, when it resets, whether the recent
    pace reaches the limit first, and how old that reading is. It needs no login and no network.

    \b
    Example: buddyledger limits
    """
    preferences = settings.preferences()
    reading.refresh(settings, scan=True)
    now = datetime.now(UTC)
    windows = read_local(settings, lambda db: subscription_windows(db, preferences, now))
    states = []
    if preferences.monthly_credits:
        view = Selection(replace(preferences, budgets=()))
        states = read_local(settings, lambda db: budget_states(db, view, now))
    if form == "json":
        body = {"windows": windows, "allowance": allowance_among(states)}
        output.print_json({"version": JSON_VERSION} | body)
    elif form == "csv":
        output.print_csv(*table_of(windows, column_names(Window)))
    elif windows or states:
        window_notes.print_limits(windows, states[0] if states else None, preferences, now)
    else:
        _print_nothing()


def _print_nothing() -> None:
    say(_("No limit is known yet."))
    for source in (
        _("Codex: its windows show after a reply under a ChatGPT login."),
        _(
            "Claude Code: it tells its windows only to the status line, under a subscription. "
            "`buddyledger setup` installs that."
        ),
        _("CodeBuddy: set monthly_credits to your allowance, with `buddyledger config --edit`."),
    ):
        say(source, "- ")
