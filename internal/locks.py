"""A lock between processes. The system releases it when its holder dies."""

from pathlib import Path

from filelock import FileLock, Timeout


class Lock:
    """A `with` block waits for the lock without a limit."""

    def __init__(self, path: Path) -> None:
        self._lock = FileLock(path, thread_local=False)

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
