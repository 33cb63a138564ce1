"""Telling that a store has not changed, without opening it."""

from pathlib import Path

from buddyledger.model.keys import key_of
from buddyledger.store import layout


def store_stamp(folder: Path, published: Path) -> str:
    """Differs after any commit, and after any change to a published file."""
    files = sorted([*folder.glob(f"{layout.LEDGER}*"), *published.iterdir()])
    found = ((file.name, file.stat()) for file in files)
    return key_of(*((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found))
