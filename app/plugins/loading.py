"""Finds and imports the plugins. Keep imports few: every command but `statusline` loads this."""

import os
import sys
from contextlib import redirect_stdout, suppress
from functools import cache
from typing import NamedTuple

from buddyledger.clients import CLIENTS
from buddyledger.internal.escapes import without_escapes
from buddyledger.internal.i18n import N_, from_english
from buddyledger.sdk.client import Client

GROUP = "buddyledger.clients"


class Plugin(NamedTuple):
    client: Client
    package: str  # Its name and version.
    sources: list[str]  # The files of its code.


class Loaded(NamedTuple):
    plugins: list[Plugin]
    failures: list[str]  # A sentence for each plugin that is skipped.


@cache
def declaring_files() -> list[str]:
    """The packages' metadata that name the group. `importlib.metadata` takes 20 times as long."""
    found = []
    for folder in sys.path:
        with suppress(OSError):
            for name in sorted(os.listdir(folder or ".")):
                if name.endswith((".dist-info", ".egg-info")):
                    path = os.path.join(folder, name, "entry_points.txt")
                    with suppress(OSError), open(path, "rb") as file:
                        found += [path] if GROUP.encode() in file.read() else []
    return found


@cache
def load() -> Loaded:
    """Import every plugin. Each failure is also printed, once a process."""
    loaded = Loaded([], [])
    if not declaring_files():
        return loaded
    from importlib.metadata import entry_points

    from buddyledger.app.plugins.declarations import check_declaration
    from buddyledger.app.plugins.guards import guarded

    for point in sorted(entry_points(group=GROUP), key=lambda point: (point.name, point.value)):
        package = f"{point.dist.name} {point.dist.version}" if point.dist else point.value
        try:
            with redirect_stdout(sys.stderr):  # Or what it prints would spoil JSON and CSV.
                client = point.load()
            check_declaration(client, [*CLIENTS, *(plugin.client for plugin in loaded.plugins)])
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}".partition("\n")[0]
            failure = N_("The plugin {name} of {package} is skipped. {cause}").format(
                name=point.name, package=package, cause=cause
            )
            loaded.failures.append(failure)
            print(without_escapes(from_english(failure)), file=sys.stderr)
        else:
            loaded.plugins.append(Plugin(guarded(client), package, _sources(point.module)))
    return loaded


def all_clients() -> list[Client]:
    """The built-in clients and the plugins'. The reader of any program's spans stays last."""
    *named, any_program = CLIENTS
    return [*named, *(plugin.client for plugin in load().plugins), any_program]


def _sources(module: str) -> list[str]:
    top = module.partition(".")[0]
    own = (m for name, m in list(sys.modules.items()) if name.partition(".")[0] == top)
    return [path for m in own if (path := getattr(m, "__file__", None))]
