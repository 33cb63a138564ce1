"""Which clients are on this machine. None of them is run to find that out."""

import os
import shutil
from pathlib import Path

from buddyledger.app.config.settings import Settings
from buddyledger.clients import CLIENTS
from buddyledger.model.errors import UserError
from buddyledger.sdk.client import Client


def exporting_clients() -> list[Client]:
    return [client for client in CLIENTS if client.settings_file or client.shell_telemetry]


def find(settings: Settings) -> list[Client]:
    """Those whose command is on PATH, or whose own folder exists, unless they are switched off."""
    products = {root.product for root in settings.roots() if os.path.isdir(root.path)}

    def has_folder(client: Client) -> bool:
        if client.settings_file and not client.shell_telemetry:
            return os.path.isdir(settings_path(client).parent)
        return client.products[0].name in products

    wanted = [
        c for c in exporting_clients() if c.products[0].name not in settings.disabled_products
    ]
    return [c for c in wanted if has_folder(c) or any(map(shutil.which, _commands(c)))]


def named(name: str) -> Client:
    """By its own name or by that of its command."""
    for client in exporting_clients():
        if name.lower() in (client.name, *_commands(client)):
            return client
    names = ", ".join(str(client.name) for client in exporting_clients())
    raise UserError(f"There is no client {name!r}. Choose from {names}.")


def settings_path(client: Client) -> Path:
    assert client.settings_file
    return Path(os.path.abspath(client.settings_file.path(os.environ, Path.home()).expanduser()))


def title(client: Client) -> str:
    return client.products[0].title


def _commands(client: Client) -> tuple[str, ...]:
    if client.shell_telemetry:
        return client.shell_telemetry.commands
    return (client.settings_file.command,) if client.settings_file else ()
