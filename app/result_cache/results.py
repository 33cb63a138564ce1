"""A command's saved result. Checking its inputs takes less time than loading DuckDB."""

import os
from contextlib import suppress
from functools import cached_property
from math import inf

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.plugins.outlines import installed
from buddyledger.app.result_cache import files
from buddyledger.app.result_cache.files import Figures
from buddyledger.app.result_cache.plugin_files import plugin_files_key
from buddyledger.clients import CLIENTS
from buddyledger.internal.files import stamp_of
from buddyledger.internal.i18n import language
from buddyledger.localsources.discovery import Listing, discover
from buddyledger.model.keys import key_of
from buddyledger.store import layout
from buddyledger.store.revision import handed_windows, store_revision


class Inputs:
    """What a result is made from: the settings and the clients' files as they are now."""

    def __init__(self, settings: Settings, *, with_windows: bool = True) -> None:
        """`with_windows` adds the readings that status lines have left for the next publish."""
        self._settings, self._folder = settings, settings.folder
        self._built_in = listing = discover(settings.places(settings.roots(CLIENTS), CLIENTS))
        self.files_key = listing.key()
        self._settings_and_files = key_of(
            settings,
            language(),
            settings.retention_cutoff_ms(),
            settings.price_book().pricing().basis,
            stamp_of(os.stat(__file__)),  # An upgrade may count differently.
            with_windows and handed_windows(settings.folder),
            self.files_key,
            plugin_files_key(settings),
        )

    @cached_property
    def listing(self) -> Listing:
        """Every client's files, for the scan. Only this imports the plugins."""
        if not installed().outlines:
            return self._built_in
        return discover(self._settings.places(self._settings.roots()))

    def key(self, revision: str | None = None) -> str | None:
        """With the store at that revision, or as it is now. None if there is no store."""
        with suppress(OSError):
            return key_of(self._settings_and_files, revision or store_revision(self._folder))
        return None


class SavedResult:
    """One saved result. Make it before the scan, so that a file that grows meanwhile is a change.

    A `question` that is text is saved as it is, so that the status line can compare it unhashed.
    """

    def __init__(self, settings: Settings, name: str, question: object) -> None:
        # A status line is handed its own windows, and writes them down at every call.
        self._inputs = Inputs(settings, with_windows=name != layout.LAST_STATUS)
        self._path = settings.folder / name
        self._question = question if isinstance(question, str) else key_of(question)

    @property
    def listing(self) -> Listing:
        return self._inputs.listing

    @property
    def listed(self) -> str | None:
        """The key of `listing`, or None if a plugin would have to be imported for it."""
        return None if installed().outlines else self._inputs.files_key

    def recall(self) -> Figures | None:
        """The saved figures, if the settings, the clients' files and the store are unchanged."""
        inputs = self._inputs.key()
        return files.load(self._path, self._question, inputs) if inputs else None

    def keep(self, revision: str | None, figures: Figures, expires: float = inf) -> None:
        """`revision` is the store's from when all was published. Without one, `recall` fails."""
        inputs = (revision and self._inputs.key(revision)) or ""
        with suppress(OSError):
            files.save(self._path, self._question, inputs, msgspec.json.encode(figures), expires)
