import time
from pathlib import Path

import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar import lake
from buddyledger.exporter.backoff import Backoff
from buddyledger.internal.escapes import without_escapes
from buddyledger.internal.i18n import _, from_english
from buddyledger.internal.locks import Lock
from buddyledger.internal.text import text
from buddyledger.model.errors import UserError


@click.command("mirror")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--follow", is_flag=True, help="Keep the folder up to date until stopped.")
@options.with_settings()
def command(settings: Settings, folder: Path, follow: bool) -> None:
    """Copy the lake's calls to a folder that Grafana reads.

    Grafana then needs no key to the lake. The files get the folder's read permissions.

    \b
    Example: buddyledger mirror /srv/lake-mirror --follow
    """
    from buddyledger.exporter.lake.mirror import mirror

    if not settings.lake:
        raise UserError(_("There is no lake to mirror. Set lake: see docs/lake.md."))
    location, folder = lake.locate(settings), folder.expanduser().absolute()
    if (folder / "views.sql").exists():
        raise UserError(_("That folder holds a store's own published files. Choose another."))
    folder.mkdir(parents=True, exist_ok=True)
    lock = Lock(folder / "mirror.lock")
    if not lock.acquire():
        raise UserError(_("Another `buddyledger mirror` is writing that folder."))
    backoff, said = Backoff(), None
    while True:
        try:
            mirror(location, folder)
        except (UserError, OSError) as error:
            if not follow:
                raise
            if str(error) != said:
                click.echo(from_english(without_escapes(error)), err=True)
            said = str(error)
            time.sleep(backoff.next_pause())
            continue
        if said != "":  # At the start, and when a fault is over.
            click.echo(_("{folder} is up to date.").format(folder=text(folder)))
        if not follow:
            return
        said = ""
        backoff.reset()
        time.sleep(settings.lake_interval)
