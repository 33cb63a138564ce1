"""Tells whether a store has changed, without opening it."""

from pathlib import Path

from buddyledger.internal.files import stamp_of
from buddyledger.model.keys import key_of
from buddyledger.store import layout


def store_revision(folder: Path) -> str:
    """A key that differs after any commit, and after any change to a published file."""
    files = sorted([*folder.glob(f"{layout.LEDGER}*"), *(folder / layout.PUBLISHED).iterdir()])
    return key_of(*((file.name, stamp_of(file.stat())) for file in files))
