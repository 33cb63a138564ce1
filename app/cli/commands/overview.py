from datetime import UTC, datetime
from math import inf

import click

from buddyledger.app.cli import options
from buddyledger.app.cli.first_screen import print_first_screen
from buddyledger.app.cli.no_calls import print_no_calls
from buddyledger.app.cli.report_notes import print_caveats
from buddyledger.app.cli.saved import saved_or_read
from buddyledger.app.config.settings import Settings
from buddyledger.reports.caveats import SkippedRecords
from buddyledger.reports.overview import Overview, OverviewQuestion
from buddyledger.reports.query.periods import local_date
from buddyledger.reports.query.selection import Selection


@click.command("overview")
@options.with_settings("timezone", "currency", "currency_rate")
def command(settings: Settings) -> None:
    """Show recent days, leading clients and models, and limits.

    This is the default command on a terminal. It fits the window, and `buddyledger report` has
    every note on its figures.

    \b
    Example: buddyledger overview --watch
    """
    preferences, now = settings.preferences(), datetime.now(UTC)
    found = saved_or_read(
        settings,
        Overview,
        OverviewQuestion(preferences, now),
        (local_date(now, preferences.zone), Selection(preferences).local_time()),
        lambda found: now.timestamp() + 60 if found.follows_the_clock else inf,
    )
    if found.days.rows:
        print_first_screen(found, preferences, now)
    else:
        print_no_calls(settings)
        if found.skipped_records:
            print_caveats([SkippedRecords(found.skipped_records)], found.unit, preferences)
