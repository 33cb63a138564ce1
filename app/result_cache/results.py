"""A command's saved result. Checking its inputs takes less time than loading DuckDB."""

import os
from contextlib import suppress
from math import inf

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.result_cache import files
from buddyledger.app.result_cache.files import Figures
from buddyledger.internal.files import stamp_of
from buddyledger.internal.i18n import language
from buddyledger.localsources.discovery import discover
from buddyledger.model.keys import key_of
from buddyledger.store.revision import store_revision


class SavedResult:
    """Make this before the scan, so that a file which grows meanwhile counts as changed.

    A `question` that is text is saved as it is, so that the status line can compare it unhashed.
    """

    def __init__(self, settings: Settings, name: str, question: object) -> None:
        self._settings, self._path = settings, settings.folder / name
        self._question = question if isinstance(question, str) else key_of(question)
        self.listing = listing = discover(settings.places(settings.roots()))
        self._settings_and_files = key_of(
            settings,
            language(),
            settings.retention_cutoff_ms(),
            settings.price_book().pricing().basis,
            stamp_of(os.stat(__file__)),  # An upgrade may count differently.
            listing.problems,
            [(file.path, file.stamp, file.root.kind) for file in listing.files],
        )

    def recall(self) -> Figures | None:
        """The saved figures, if the settings, the clients' files and the store are unchanged."""
        with suppress(OSError):
            inputs = key_of(self._settings_and_files, store_revision(self._settings.folder))
            return files.load(self._path, self._question, inputs)
        return None

    def keep(self, revision: str | None, figures: Figures, expires: float = inf) -> None:
        """`revision` is the store's from when all was published. Without one, `recall` fails."""
        inputs = key_of(self._settings_and_files, revision) if revision else ""
        with suppress(OSError):
            files.save(self._path, self._question, inputs, msgspec.json.encode(figures), expires)
