"""Tells whether the plugins' files have changed, without importing a plugin.

Only a plugin knows which files are its own. So the folders that it last entered are saved, and
everything in them is compared.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.plugins.loading import load
from buddyledger.app.plugins.outlines import installed
from buddyledger.app.result_cache import files
from buddyledger.internal.files import stamp_of
from buddyledger.localsources.discovery import discover
from buddyledger.model.keys import key_of
from buddyledger.store import layout

# A plugin is asked again after this long, in case it has come to name another root.
_VALID_SECONDS = 300
_ATTEMPTS = 3


def plugin_files_key(settings: Settings) -> str:
    """A key that changes with the plugins' code and with their files."""
    plugins = installed()
    if not plugins.outlines:
        return ""
    roots = (root for outline in plugins.outlines for root in outline.roots.values())
    variables = [os.environ.get(name) for root in roots for name in root.variables]
    question = key_of(settings, plugins.sources, variables, Path.home())
    path = settings.folder / layout.PLUGIN_FOLDERS
    saved = files.load(path, question)
    if not (saved and saved["key"] == _key(saved["folders"])):
        saved = _survey(settings)
        if not load().failures:
            with suppress(OSError, UnicodeError):
                body = msgspec.json.encode(saved)
                files.save(path, question, "", body, time.time() + _VALID_SECONDS)
    return key_of(question, saved["key"])


def _survey(settings: Settings) -> files.Figures:
    """The folders are listed again after their key is made, or a new one could go unwatched."""
    clients = [plugin.client for plugin in load().plugins]
    places = settings.places(settings.roots(), clients) if clients else []
    folders = discover(places).folders
    for _ in range(_ATTEMPTS):
        key, before, folders = _key(folders), folders, discover(places).folders
        if folders == before:
            return {"folders": folders, "key": key}
    return {"folders": folders, "key": os.urandom(8).hex()}


def _key(folders: list[str]) -> str:
    return key_of([(folder, _contents(folder)) for folder in folders])


def _contents(path: str) -> list[tuple[str, str]]:
    """A root may also be one database, and then its log lies beside it."""
    folder, prefix = os.path.split(path) if os.path.isfile(path) else (path, "")
    found = []
    with suppress(OSError):
        for name in sorted(name for name in os.listdir(folder) if name.startswith(prefix)):
            with suppress(OSError):
                entry = os.path.join(folder, name)
                found.append((name, "" if os.path.isdir(entry) else stamp_of(os.stat(entry))))
    return found
