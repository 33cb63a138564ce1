import click

from buddyledger.app.cli import options
from buddyledger.app.cli.progress import progress_line
from buddyledger.app.config.settings import ROOT_SETTINGS, Settings
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Writer
from buddyledger.internal.i18n import ngettext


@click.command("scan")
@options.with_settings(*ROOT_SETTINGS, "disabled_sources", "disabled_products")
def command(settings: Settings) -> None:
    """Read what is new in the clients' files.

    Reports and the sidecar do this by themselves.

    \b
    Example: buddyledger scan --codebuddy-roots /mnt/c/Users/me/.codebuddy
    """
    request = requests.Scan(settings.roots())
    with progress_line() as show, Writer(settings) as writer:
        done = writer.ask(request, show).progress
    files = ngettext("{n:,} file", "{n:,} files", done.files).format(n=done.files)
    click.echo(
        ngettext(
            "Read {files}: {n:,} new observation.",
            "Read {files}: {n:,} new observations.",
            done.observations,
        ).format(files=files, n=done.observations)
    )
    if done.diagnostics:
        click.echo(
            ngettext(
                "{n:,} diagnostic: see `buddyledger doctor`.",
                "{n:,} diagnostics: see `buddyledger doctor`.",
                done.diagnostics,
            ).format(n=done.diagnostics)
        )
