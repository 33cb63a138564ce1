import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.service.files import decode_argument
from buddyledger.app.service.managers import MANAGERS, NATIVE, wait_until
from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.internal.files import replace_file
from buddyledger.model.errors import UserError
from buddyledger.store import layout

START_SECONDS = 30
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
    from buddyledger.app.service.launch import plan_launch
    from buddyledger.app.sidecar.address import configured_url, running_url

    manager = MANAGERS[manager_name](settings.folder)
    description = manager.describe(plan_launch(settings, click.get_current_context().meta["flags"]))
    if only_print:
        click.echo(f"This would be {manager.path}:", err=True)
        click.echo(description, nl=False)
        return
    if manager.state() != "running":  # Or it is the service itself that is in the way.
        _refuse_obstacles(settings)
    prepare_folder(settings.folder)
    config = Path(settings.config)
    if not config.exists():  # The service is told where it is, and would miss it.
        config.parent.mkdir(parents=True, exist_ok=True)
        config.touch(0o600)
    was_there = manager.path.exists()
    manager.path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(manager.path, description.encode(manager.encoding))
    try:
        manager.start()
    except UserError:
        if not was_there:
            manager.path.unlink()
        raise
    url = configured_url(settings)
    if not wait_until(lambda: running_url(settings.folder) == url, START_SECONDS):
        raise UserError(
            f"The sidecar has not answered in {START_SECONDS} seconds. {manager.path} stays, and "
            f"the system keeps trying to start it. Its log says why: {manager.log}"
        )
    click.echo(f"Installed {manager.path}, and the sidecar answers at {url}.")
    click.echo(f"Settings: {config}\nLog: {manager.log}")
    click.echo("`buddyledger setup` points clients at it, and `buddyledger doctor` checks it.")


def _refuse_obstacles(settings: Settings) -> None:
    from buddyledger.app.sidecar import address, ports

    if url := address.running_url(settings.folder):
        raise UserError(f"A sidecar that was started by hand runs at {url}. Stop it first.")
    ports.check_free(settings, "http")
    if ports.has_grpc():
        ports.check_free(settings, "grpc")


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
        "running": f"The service is running. Log: {manager.log}",
        "stopped": f"The service is installed but not running. Its log says why: {manager.log}",
        "absent": "The service is not installed. `buddyledger service install` sets it up.",
    }
    click.echo(messages[state])
    sys.exit(state != "running")


@command.command("uninstall")
@options.with_settings()
@_manager_option
def uninstall(settings: Settings, manager_name: str) -> None:
    """Stop the service and remove it. The data and the settings stay.

    \b
    Example: buddyledger service uninstall
    """
    manager = MANAGERS[manager_name](settings.folder)
    if manager.state() == "absent":
        click.echo("The service is not installed.")
        return
    manager.remove()
    click.echo(f"The service is removed. The data stays in {settings.folder}.")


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
        raise UserError(f"There is no store in {settings.folder}, so nothing to send again.")
    with Writer(settings) as writer:
        writer.ask(requests.Resend())
    click.echo("The sidecar will send everything again: now, or when it next forwards.")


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
    for variable in variables:
        name, _, value = decode_argument(variable).partition("=")
        os.environ[name] = value
    from buddyledger.app.cli.commands import serve

    serve.command.main([], "buddyledger serve", standalone_mode=False)
