"""The locks in the data folder. The system releases them when a process dies."""

from pathlib import Path

from filelock import FileLock, Timeout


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
