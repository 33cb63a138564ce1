"""Temporary folders for files that a command and the writer hand to each other.

Those files hold users' names, so the writer deletes whatever a killed command has left.
"""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from buddyledger.internal.locks import Lock
from buddyledger.store import layout

_OWN_NAME = re.compile("[0-9a-f]{16}")


def staged(data: Path, name: str) -> Path:
    return data / layout.STAGING / Path(name).name


@contextmanager
def staging_folder(data: Path) -> Iterator[Path]:
    folder = staged(data, secrets.token_hex(8))
    folder.parent.mkdir(exist_ok=True)
    lock = Lock(folder.with_suffix(".lock"))
    lock.acquire(-1)
    try:
        folder.mkdir()
        yield folder
    finally:
        _remove(folder, lock)


def clear_staging(data: Path) -> None:
    with suppress(OSError):
        for folder in (data / layout.STAGING).iterdir():
            if _OWN_NAME.fullmatch(folder.name):
                lock = Lock(folder.with_suffix(".lock"))
                if lock.acquire():
                    _remove(folder, lock)


def _remove(folder: Path, lock: Lock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()
