"""Reports under the names that users of other tools type."""

import sys
from typing import Any

import click

from buddyledger.app.cli.commands.report import command as report

_SESSIONS_ON_A_TERMINAL = 20


def _report_by(name: str, dimension: str, summary: str, limit: int | None = None) -> click.Command:
    """`limit` is the default for a table on a terminal, where later rows would hide the first."""

    def run(by: tuple[str, ...], **values: Any) -> None:
        is_table = values["form"] in (None, "table") and not values["as_json"]
        if is_table and sys.stdout.isatty() and not values["output_file"]:
            values["limit"] = values["limit"] or limit
        assert report.callback
        report.callback(by=(dimension, *by), **values)

    example = f"\b\nExample: buddyledger {name} last month"
    return click.Command(name, callback=run, params=report.params, help=f"{summary}\n\n{example}")


daily = _report_by("daily", "day", "Show a report by day.")
weekly = _report_by("weekly", "week", "Show a report by week.")
monthly = _report_by("monthly", "month", "Show a report by month.")
sessions = _report_by("sessions", "session", "Show the largest sessions.", _SESSIONS_ON_A_TERMINAL)
models = _report_by("models", "model", "Show a report by model.")
