from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import click

from buddyledger.app.cli import options, report_tables
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import NOT_QUEUED, Writer
from buddyledger.app.writer.reading import read_local
from buddyledger.app.writer.requests import CHOSEN_FILE
from buddyledger.internal.i18n import _, ngettext
from buddyledger.internal.text import text
from buddyledger.model.errors import UserError
from buddyledger.pipeline.forget_choice import SHOWN_BY, choose_calls
from buddyledger.reports.payment import payment_of
from buddyledger.reports.query.selection import Selection
from buddyledger.store import erasing
from buddyledger.store.staging import staging_folder


@click.command("forget")
@options.with_settings("timezone")
@options.selecting
@click.option("--all", "everything", is_flag=True, help="Forget every call.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def command(settings: Settings, selection: Selection, everything: bool, yes: bool) -> None:
    """Delete calls for good.

    It takes the filters of `report`, but a name or an id must be whole and in the same case,
    unless it has a *. It shows the calls first and asks. Reading or receiving them again does
    not bring them back.

    \b
    Example: buddyledger forget --user alice --until 2026-06
    """
    is_filtered = selection != Selection(selection.preferences)
    if is_filtered == everything:
        raise UserError(
            _("--all goes with no filter.")
            if everything
            else _("Say what to forget, with the filters of `report`. For every call, give --all.")
        )
    if yes and (flag := _empty_flag()):
        # In a script, this is a variable that was not set.
        raise UserError(
            _("--{flag} is empty. For calls whose label is unknown, give --where NAME=.").format(
                flag=flag
            )
        )
    # Not `refresh`: if the published files are behind, this must fail and not go on with them.
    with _before_deleting(), Writer(settings) as writer:
        writer.ask(requests.Scan(settings.roots()))
    with ExitStack() as stack:
        with _before_deleting():
            folder = stack.enter_context(staging_folder(settings.folder))
            # Chosen before the question, so that no call which arrives meanwhile goes unseen.
            found, labels, uncounted, rows, contacts, misses = read_local(
                settings, lambda db: choose_calls(db, selection, folder / CHOSEN_FILE)
            )
        options.print_misses(misses)
        if any(miss.nearest and "*" not in miss.value for miss in misses):
            click.echo(
                _("`forget` takes a name exactly as it is written, unless it has a *."), err=True
            )
        if not (rows or contacts or everything):
            click.echo(_("No calls match this range and these filters."))
            return
        if found.rows:
            preferences = settings.preferences()
            paid = payment_of([found.total], preferences)
            report_tables.print_usage(found, SHOWN_BY, "tokens", paid, preferences, labels, None)
        what = ngettext("{n:,} call", "{n:,} calls", found.total.calls).format(n=found.total.calls)
        if uncounted:
            what = ngettext(
                "{what} and {n:,} uncounted record", "{what} and {n:,} uncounted records", uncounted
            ).format(what=what, n=uncounted)
        if contacts:
            what = ngettext(
                "{what} and the last contact of {n:,} user",
                "{what} and the last contact of {n:,} users",
                contacts,
            ).format(what=what, n=contacts)
        if not everything and (settings.disabled_sources or settings.disabled_products):
            say(_("No filter matches the calls of disabled sources and products. They stay."))
        if not yes:
            click.confirm(_("Forget {what} for good?").format(what=what), abort=True)
        with Writer(settings) as writer:
            writer.ask(requests.ForgetAll() if everything else requests.Forget(folder.name))
    click.echo(_("Forgot {what}.").format(what=what))
    for path in erasing.kept_copies(settings.folder):
        say(
            _("{path} may still hold them. Delete it if you do not need it.").format(
                path=text(path)
            )
        )
    if settings.lake:
        say(_("They leave the lake at this store's next write to it, while `serve` runs."))
    if settings.forward:
        say(_("What was already forwarded stays where it went. Forget it there too."))


@contextmanager
def _before_deleting() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        raise UserError(f"{error}\n{NOT_QUEUED}") from None


def _empty_flag() -> str | None:
    given = click.get_current_context().params.items()
    return next((n for n, v in given if v == "" or (isinstance(v, tuple) and "" in v)), None)
