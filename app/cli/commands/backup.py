from pathlib import Path

import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.backup import back_up
from buddyledger.internal.i18n import _, ngettext
from buddyledger.internal.text import text


@click.command("backup")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@options.with_settings()
def command(settings: Settings, folder: Path) -> None:
    """Copy the store to a new or empty folder.

    This works while a sidecar runs. To restore the copy, set data_dir to that folder.

    \b
    Example: buddyledger backup /backups/2026-09-30
    """
    folder = folder.expanduser().absolute()
    calls = back_up(settings, folder)
    click.echo(
        ngettext(
            "Backed up {n:,} call to {folder}.", "Backed up {n:,} calls to {folder}.", calls
        ).format(n=calls, folder=text(folder))
    )
    click.echo(_("To restore, use that folder or a copy of it as data_dir."))
