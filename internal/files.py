"""Files that others read while they are replaced."""

import os
import time
from pathlib import Path

_ATTEMPTS = 100


def replace_file(path: Path, data: bytes, mode: int = 0o600, suffix: str = ".new") -> None:
    """Readers see the old content or the new, also after a crash."""
    draft = path.with_name(path.name + suffix)
    draft.write_bytes(data)
    make_durable(draft, mode)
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


def stamp_of(status: os.stat_result) -> str:
    """Compared for equality only, so a clock that jumps hides no change."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def printable(path: str) -> str:
    """Without Windows' long-path prefix, and in Unicode, which a file name need not be."""
    path = path.replace("\\\\?\\UNC", "\\").removeprefix("\\\\?\\")
    return path if path.isascii() else path.encode(errors="backslashreplace").decode()
