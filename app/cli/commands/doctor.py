import sys

import click
import msgspec

from buddyledger.app.cli import options, output
from buddyledger.app.cli.progress import progress_line
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.doctor.checkup import examine
from buddyledger.internal.i18n import N_, _
from buddyledger.internal.text import padded, text

_COLOURS = {N_("ok"): "green", N_("note"): "yellow", N_("problem"): "red"}


@click.command("doctor")
@options.with_settings()
@options.table_or_json
def command(settings: Settings, form: str) -> None:
    """Check the set-up, and say how to fix what is wrong.

    The exit code is 1 if something needs action.

    \b
    Example: buddyledger doctor
    """
    with progress_line() as show:
        findings = examine(settings, show)
    if form == "json":
        output.print_json(msgspec.to_builtins(findings))
    for finding in findings if form == "table" else ():
        click.secho(padded(_(finding.level), 8), fg=_COLOURS[finding.level], nl=False)
        say(finding.message, " " * 8, first_indent=False)
        for line in finding.details:
            click.echo(f"        {text(line)}".rstrip())
        if finding.remedy:
            say(finding.remedy, "        -> ")
    sys.exit(any(finding.level == "problem" for finding in findings))
