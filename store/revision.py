"""Tells whether a store has changed, without opening it."""

import os
from contextlib import suppress
from pathlib import Path

from buddyledger.internal.files import stamp_of
from buddyledger.model.keys import key_of
from buddyledger.store import layout


def store_revision(folder: Path) -> str:
    """A key that differs after any commit, and after any change to a published file."""
    files = sorted([*folder.glob(f"{layout.LEDGER}*"), *(folder / layout.PUBLISHED).iterdir()])
    return key_of(*((file.name, stamp_of(file.stat())) for file in files))


def handed_windows(folder: Path) -> list[tuple[str, int, int]]:
    """The name, size and time of each file that a status line has left for the store."""
    with suppress(OSError), os.scandir(folder / layout.HANDED_WINDOWS) as entries:
        return sorted((e.name, e.stat().st_size, e.stat().st_mtime_ns) for e in entries)
    return []
