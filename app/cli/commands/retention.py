from datetime import UTC, datetime

import click

from buddyledger.app.cli import options
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Writer
from buddyledger.app.writer.reading import read_local
from buddyledger.internal.i18n import _, ngettext
from buddyledger.internal.text import text
from buddyledger.model.errors import UserError
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.usage import usage


@click.command("retention")
@options.with_settings("retention_days")
@click.option("--yes", is_flag=True, help="Do not ask.")
def command(settings: Settings, yes: bool) -> None:
    """Confirm that this store may delete its old calls.

    The setting retention_days deletes nothing until this command has confirmed its number for the
    store. It shows how many calls would go, and asks.

    \b
    Example: buddyledger retention --yes
    """
    days, cutoff_ms = settings.retention_days, settings.retention_cutoff_ms()
    if days is None or cutoff_ms is None:
        raise UserError(
            _(
                "retention_days is not set, so every call is kept. Set it with `buddyledger "
                "config --edit`, and run this again."
            )
        )
    with Writer(settings, notices=False) as writer:
        writer.ask(requests.Scan(settings.roots()))
    preferences = settings.preferences()
    cutoff = datetime.fromtimestamp(cutoff_ms / 1000, UTC).astimezone(preferences.zone)
    selections = Selection(preferences, until=cutoff), Selection(preferences)
    old, held = read_local(
        settings, lambda db: [usage(db, chosen).total.calls for chosen in selections]
    )
    click.echo(
        ngettext(
            "The store in {folder} holds {n:,} call.",
            "The store in {folder} holds {n:,} calls.",
            held,
        ).format(folder=text(settings.folder), n=held)
    )
    click.echo(
        _("{old:,} of them started before {cutoff:%Y-%m-%d %H:%M}.").format(old=old, cutoff=cutoff)
    )
    if not yes:
        question = ngettext(
            "Delete those for good, and from now on every call after {n:,} day?",
            "Delete those for good, and from now on every call after {n:,} days?",
            days,
        ).format(n=days)
        click.confirm(question, abort=True)
    with Writer(settings, notices=False) as writer:
        reply = writer.ask(requests.ConfirmRetention(days))
    click.echo(
        ngettext(
            "Confirmed. This store keeps {n:,} day while retention_days = {days}.",
            "Confirmed. This store keeps {n:,} days while retention_days = {days}.",
            days,
        ).format(n=days, days=days)
    )
    if reply.sidecar and reply.sidecar.retention_days != days:
        say(
            _(
                "The running sidecar has another setting, so it deletes nothing until it has "
                "this one."
            )
        )
