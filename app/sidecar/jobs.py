"""Work that the sidecar does beside receiving: each is a thread of its own."""

from typing import Protocol


class Job(Protocol):
    @property
    def trouble(self) -> str | None:
        """What keeps it from its work now, for `doctor`. It never holds a secret."""

    def start(self) -> None: ...

    def stop(self) -> None:
        """Called after the last batch is stored. Returns within a few seconds."""
