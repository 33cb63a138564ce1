import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from buddyledger.app.cli import options
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.service.files import decode_argument
from buddyledger.app.service.managers import MANAGERS, NATIVE
from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.internal.i18n import ENGLISH, _, set_language
from buddyledger.internal.text import listed
from buddyledger.model.errors import UserError
from buddyledger.store import layout

_MAX_LOG_BYTES = 5 * 2**20
_manager_option = click.option(
    "--manager",
    "manager_name",
    type=click.Choice(list(MANAGERS)),
    default=NATIVE,
    help="Use this service manager, not this system's own.",
)


@click.group("service")
def command() -> None:
    """Keep the sidecar running in the background."""


@command.command("install")
@options.with_settings("http_port", "grpc_port", "forward")
@_manager_option
@click.option("--print", "only_print", is_flag=True, help="Show the file, and change nothing.")
def install(settings: Settings, manager_name: str, only_print: bool) -> None:
    """Start the sidecar now and at every login. Run it again to apply other settings.

    \b
    Example: buddyledger service install --print
    """
    from buddyledger.app.service import installing
    from buddyledger.app.service.launch import plan_launch

    manager = MANAGERS[manager_name](settings.folder)
    flags = click.get_current_context().meta["flags"]
    if only_print:
        description = manager.describe(plan_launch(settings, flags))
        click.echo(_("This would be {path}:").format(path=manager.path), err=True)
        click.echo(description, nl=False)
        return
    if settings.forward:
        from buddyledger.app.cli.forwarding_notice import announce_forwarding

        announce_forwarding(settings)
    url = installing.install(settings, flags, manager)
    click.echo(
        _("Installed {path}, and the sidecar answers at {url}.").format(path=manager.path, url=url)
    )
    click.echo(_("Settings: {config}\nLog: {log}").format(config=settings.config, log=manager.log))
    click.echo(_("`buddyledger setup` points clients at it, and `buddyledger doctor` checks it."))


@command.command("status")
@options.with_settings()
@_manager_option
def status(settings: Settings, manager_name: str) -> None:
    """Say whether the service runs. The exit code is 1 if it does not.

    \b
    Example: buddyledger service status
    """
    manager = MANAGERS[manager_name](settings.folder)
    state = manager.state()
    messages = {
        "running": _("The service is running. Log: {log}").format(log=manager.log),
        "stopped": _("The service is installed but not running. Its log says why: {log}").format(
            log=manager.log
        ),
        "absent": _("The service is not installed. `buddyledger service install` sets it up."),
    }
    click.echo(messages[state])
    sys.exit(state != "running")


@command.command("uninstall")
@options.with_settings()
@_manager_option
@click.option("--yes", "-y", is_flag=True, help="Undo `setup` without asking.")
def uninstall(settings: Settings, manager_name: str, yes: bool) -> None:
    """Remove the service, and offer to undo `setup`. The data and the settings stay.

    \b
    Example: buddyledger service uninstall
    """
    from buddyledger.app.cli.commands.setup import undo_files
    from buddyledger.app.setup import installed
    from buddyledger.app.setup.plans import files_to_undo

    manager = MANAGERS[manager_name](settings.folder)
    if manager.state() == "absent":
        click.echo(_("The service is not installed."))
        return
    manager.remove()
    click.echo(
        _("The service is removed. The data stays in {folder}.").format(folder=settings.folder)
    )
    files = files_to_undo(settings, installed.exporting_clients(), with_endpoints=False)
    if files:
        titles = listed(dict.fromkeys(installed.title(client) for client, path in files), "and")
        say(
            _(
                "`setup` has changed {titles}. Some clients run slower while no sidecar answers."
            ).format(titles=titles)
        )
        if not (yes or _confirm(_("Undo that now?"))):
            say(_("To undo it later, run `buddyledger setup --undo`."))
            return
    sys.exit(not undo_files(settings, files, installed.find(settings), lambda question: True))


def _confirm(question: str) -> bool:
    """Without input the answer is no. The service is gone by now, so a script must not fail."""
    try:
        return click.confirm(question, default=True)
    except click.Abort:
        click.echo()
        return False


@command.command("resend")
@options.with_settings()
def resend(settings: Settings) -> None:
    """Make the sidecar forward everything again.

    Use it when a hub has lost records. A hub counts nothing twice, but any other back end gets
    each call a second time.

    \b
    Example: buddyledger service resend
    """
    from buddyledger.app.writer import requests
    from buddyledger.app.writer.access import Writer

    if not settings.folder.is_dir():
        raise UserError(
            _("There is no store in {folder}, so nothing to send again.").format(
                folder=settings.folder
            )
        )
    with Writer(settings) as writer:
        writer.ask(requests.Resend())
    click.echo(_("The sidecar will send everything again: now, or when it next forwards."))


@command.command("run", hidden=True)
@click.argument("log")
@click.argument("variables", nargs=-1)
def run(log: str, variables: tuple[str, ...]) -> None:
    """`serve` as Task Scheduler starts it: without variables, and without a console."""
    path = Path(decode_argument(log))
    prepare_folder(path.parent)
    with suppress(OSError):
        if path.stat().st_size > _MAX_LOG_BYTES:
            path.replace(path.with_name(layout.SERVICE_OLD_LOG))
    # It stays open to the end, for the message with which the process may fail.
    sys.stdout = sys.stderr = path.open("a", buffering=1, encoding="utf-8", errors="replace")
    set_language(ENGLISH)
    for variable in variables:
        name, _equals, value = decode_argument(variable).partition("=")
        os.environ[name] = value
    from buddyledger.app.cli.commands import serve

    serve.command.main([], "buddyledger serve", standalone_mode=False)
