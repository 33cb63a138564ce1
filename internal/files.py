"""Replacing files safely, noticing that they changed, and printing their paths."""

import os
import time
from pathlib import Path

_ATTEMPTS = 100


def replace_file(path: Path, data: bytes, mode: int = 0o600, suffix: str = ".new") -> None:
    """Write a file so that readers see the old content or the new, also after a crash."""
    draft = path.with_name(path.name + suffix)
    try:
        draft.touch(0o600)  # So that nobody else can open it before it has its mode.
        draft.write_bytes(data)
        make_durable(draft, mode)
        _rename(draft, path)
    except BaseException:
        draft.unlink(missing_ok=True)  # It may hold secrets, and on a full disk it takes room.
        raise


def _rename(draft: Path, path: Path) -> None:
    for remaining in reversed(range(_ATTEMPTS)):
        try:
            os.replace(draft, path)
            return
        except PermissionError:
            # Windows refuses while a reader has the file open, which is never for long.
            if os.name != "nt" or not remaining:
                raise
            time.sleep(0.02)


def make_durable(path: Path, mode: int) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    path.chmod(mode)


def sync_folder(folder: Path) -> None:
    """Make a rename in the folder survive a power cut. Windows cannot open a folder for this."""
    if os.name != "nt":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def stamp_of(status: os.stat_result) -> str:
    """A file's size and times. Compare stamps only for equality, since the clock may jump."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def printable(path: str) -> str:
    """The path without Windows' long-path prefix, and with invalid Unicode escaped."""
    path = path.replace("\\\\?\\UNC", "\\").removeprefix("\\\\?\\")
    return path if path.isascii() else path.encode(errors="backslashreplace").decode()
