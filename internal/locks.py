"""The locks in the data folder. The system releases them when a process dies."""

from pathlib import Path

from filelock import FileLock, Timeout


class Lock:
    """A `with` block waits for it without a limit."""

    def __init__(self, folder: Path, name: str) -> None:
        self._lock = FileLock(folder / f"{name}.lock", thread_local=False)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def acquire(self, seconds: float = 0) -> bool:
        try:
            self._lock.acquire(timeout=seconds)
        except Timeout:
            return False
        return True

    def release(self) -> None:
        self._lock.release()
