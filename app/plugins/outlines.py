"""What the settings need to know of each plugin. It is saved, so that none has to be imported."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import platformdirs

from buddyledger.app.plugins.loading import declaring_files, load
from buddyledger.app.result_cache import files
from buddyledger.clients import CLIENTS
from buddyledger.internal.files import stamp_of
from buddyledger.model.keys import key_of
from buddyledger.sdk.client import Client, Product


class RootOutline(NamedTuple):
    help: str
    variables: tuple[str, ...]  # Those that move its folders.


class Outline(msgspec.Struct):
    """A client without its functions."""

    products: tuple[Product, ...]
    roots: dict[str, RootOutline]  # By kind.
    harmless_codes: tuple[str, ...]
    own_model_prefixes: tuple[str, ...]

    @classmethod
    def of(cls, client: Client) -> "Outline":
        roots = {
            kind.name: RootOutline(kind.help, tuple(filter(None, (kind.moved_by, *kind.variables))))
            for kind in client.roots
        }
        return cls(client.products, roots, client.harmless_codes, client.own_model_prefixes)


class Installed(msgspec.Struct):
    outlines: list[Outline] = []
    sources: dict[str, str] = {}  # The stamp of each file of the plugins' code.
    is_complete: bool = True  # Otherwise a plugin was skipped, and its settings are unknown.


def all_outlines() -> list[Outline]:
    return [*map(Outline.of, CLIENTS), *installed().outlines]


@cache
def installed() -> Installed:
    """The saved outlines while no plugin has changed. One that failed is tried every time."""
    if not (declaring := declaring_files()):
        return Installed()
    path = platformdirs.user_cache_path("buddyledger", appauthor=False) / "plugins.json"
    question = key_of(_stamps([__file__, *declaring]))
    if figures := files.load(path, question):
        saved = msgspec.convert(figures, Installed)
        if saved.sources == _stamps(list(saved.sources)):
            return saved
    plugins, failures = load()
    sources = _stamps([source for plugin in plugins for source in plugin.sources])
    found = Installed([Outline.of(plugin.client) for plugin in plugins], sources, not failures)
    if found.is_complete:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            files.save(path, question, "", msgspec.json.encode(found))
    return found


def _stamps(paths: list[str]) -> dict[str, str]:
    return {path: stamp_of(os.stat(path)) if Path(path).exists() else "" for path in paths}
