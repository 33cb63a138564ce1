"""The data folder, and the locks in it. The system releases them when a process dies."""

import os
from pathlib import Path

from filelock import FileLock, Timeout

from buddyledger.usage.errors import UserError


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        # A container's volume may belong to someone else, who has decided who may enter.
        if hasattr(os, "geteuid") and status.st_uid == os.geteuid() and status.st_mode & 0o077:
            folder.chmod(status.st_mode & 0o700)
    except OSError as error:
        raise UserError(f"{folder} cannot be the data folder: {error.strerror}.") from None


class Lock:
    def __init__(self, folder: Path, name: str) -> None:
        self._lock = FileLock(folder / f"{name}.lock", thread_local=False)

    def acquire(self, seconds: float = 0) -> bool:
        try:
            self._lock.acquire(timeout=seconds)
        except Timeout:
            return False
        return True

    def release(self) -> None:
        self._lock.release()
