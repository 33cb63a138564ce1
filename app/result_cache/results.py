"""An answer that stands while nothing has changed, which is quicker to see than to load DuckDB."""

import os
from contextlib import suppress

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.result_cache import files
from buddyledger.app.result_cache.files import Figures
from buddyledger.internal.files import stamp_of
from buddyledger.localsources.discovery import discover
from buddyledger.model.keys import key_of
from buddyledger.store.stamp import store_stamp


class SealedAnswer:
    """Make this before the scan, so that a file which grows meanwhile counts as changed."""

    def __init__(self, settings: Settings, name: str, question: object) -> None:
        self._settings, self._path = settings, settings.folder / name
        self.listing = listing = discover(settings.places(settings.roots()))
        self._inputs = key_of(
            question,
            settings,
            settings.retention_cutoff_ms(),
            settings.price_book().pricing().basis,
            stamp_of(os.stat(__file__)),  # An upgrade may count differently.
            listing.problems,
            [(file.path, file.stamp, file.root.kind) for file in listing.files],
        )

    def recall(self) -> Figures | None:
        with suppress(OSError, ValueError):
            if saved := files.read(self._path):
                store = store_stamp(self._settings.folder, self._settings.published)
                if saved[0] == key_of(self._inputs, store, msgspec.json.encode(saved[1])):
                    return saved[1]
        return None

    def keep(self, store: str | None, figures: Figures) -> None:
        """`store` is the stamp from when all was published. Without one, no recall succeeds."""
        encoded = msgspec.json.encode(figures)
        with suppress(OSError):
            files.write(self._path, key_of(self._inputs, store, encoded), encoded)
