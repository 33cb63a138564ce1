"""The last report's figures. Loading DuckDB takes longer than seeing that nothing has changed."""

import os
from contextlib import suppress
from typing import Any

import msgspec

from buddyledger.app.ingest.data_folder import LAST_REPORT
from buddyledger.app.settings import Settings
from buddyledger.localsources.discovery import discover
from buddyledger.localsources.files import stamp_of
from buddyledger.store.disk import replace_file
from buddyledger.store.stamp import store_stamp
from buddyledger.usage.fields import key_of


class LastReport:
    """Make this before the scan, so that a file which grows meanwhile counts as changed."""

    def __init__(self, settings: Settings, question: object) -> None:
        self._settings, self._path = settings, settings.folder / LAST_REPORT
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

    def recall(self) -> dict[str, Any] | None:
        with suppress(OSError, ValueError):
            saved = msgspec.json.decode(self._path.read_bytes(), type=tuple[str, dict[str, Any]])
            store = store_stamp(self._settings.folder, self._settings.published)
            if saved[0] == self._seal(store, saved[1]):
                return saved[1]
        return None

    def keep(self, store: str, figures: dict[str, Any]) -> None:
        """`store` is the stamp from when all was published and nobody else could write."""
        with suppress(OSError):
            replace_file(self._path, msgspec.json.encode([self._seal(store, figures), figures]))

    def _seal(self, store: str, figures: dict[str, Any]) -> str:
        return key_of(self._inputs, store, msgspec.json.encode(figures))
