"""How a command reads: this machine's store, or the lake where the command can use one."""

from collections.abc import Callable
from typing import TypeVar

import click

from buddyledger.app.cli.progress import progress_line
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Unwritable, Writer
from buddyledger.app.writer.reading import read_local
from buddyledger.internal.escapes import without_escapes
from buddyledger.internal.i18n import _, from_english
from buddyledger.localsources.discovery import Listing
from buddyledger.store.engine import Connection
from buddyledger.store.published.manifest import MANIFEST

T = TypeVar("T")
# A writer that shows no sign of life for this long does not hold up a reader.
_READER_WAIT_SECONDS = 30


def refresh(settings: Settings, *, scan: bool, listing: Listing | None = None) -> str | None:
    """Bring the published files up to date for reading. If that fails, say so and go on.

    Returns the store's revision if nothing is left to do: all is published and no file was refused.
    """
    request = requests.Scan(settings.roots()) if scan else requests.Publish()
    published = (settings.published / MANIFEST).exists()
    try:
        writer = Writer(settings, _READER_WAIT_SECONDS if published else float("inf"))
        with progress_line() as show, writer:
            reply = writer.ask(request, show, listing)
        return None if reply.progress.diagnostics else writer.revision
    except Unwritable as error:
        if not published:
            raise
        click.echo(from_english(without_escapes(error)), err=True)
        click.echo(_("Showing what was last published, which may be behind."), err=True)
        return None


def read_lake_or_local(settings: Settings, query: Callable[[Connection], T], *, scan: bool) -> T:
    """Run a query that needs no observations or paths, on the lake if one is set."""
    if settings.lake:
        from buddyledger.app.sidecar import lake

        return lake.read(settings, query)
    refresh(settings, scan=scan)
    return read_local(settings, query)
