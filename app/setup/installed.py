"""Which clients are on this machine. None of them is run to find that out."""

import os
import shutil
from pathlib import Path

from buddyledger.app.config.settings import Settings
from buddyledger.app.plugins.loading import all_clients
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.sdk.client import Client


def exporting_clients() -> list[Client]:
    return [client for client in all_clients() if client.settings_file or client.shell_telemetry]


def find(settings: Settings) -> list[Client]:
    """The clients whose command is on PATH or whose settings' folder exists, unless disabled."""
    enabled = (
        c for c in exporting_clients() if c.products[0].name not in settings.disabled_products
    )
    return list(filter(_is_installed, enabled))


def _is_installed(client: Client) -> bool:
    # Only the main command counts. CodeBuddy's `cbc` is also the name of a well-known solver.
    if any(map(shutil.which, _commands(client)[:1])):
        return True
    return client.settings_file is not None and os.path.isdir(settings_path(client).parent)


def named(name: str) -> Client:
    """The client that has this name, or a command of this name."""
    for client in exporting_clients():
        if name.lower() in (client.name, *_commands(client)):
            return client
    names = ", ".join(str(client.name) for client in exporting_clients())
    raise UserError(
        _("There is no client {name!r}. Choose from {names}.").format(name=name, names=names)
    )


def settings_path(client: Client) -> Path:
    assert client.settings_file
    return Path(os.path.abspath(client.settings_file.path(os.environ, Path.home()).expanduser()))


def takes_plain_env(client: Client) -> bool:
    """Whether `env` serves this client without being given its name, as profiles have it do."""
    return client.name == "codebuddy"


def title(client: Client) -> str:
    return client.products[0].title


def _commands(client: Client) -> tuple[str, ...]:
    if client.shell_telemetry:
        return client.shell_telemetry.commands
    return (client.settings_file.command,) if client.settings_file else ()
