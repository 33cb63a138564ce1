"""Follows the clients' files: a scan on each notification, and on a timer."""

from collections.abc import Generator

from buddyledger.app.sidecar.live_settings import LiveSettings
from buddyledger.app.sidecar.pace import Pace
from buddyledger.localsources.watch import Watcher
from buddyledger.pipeline.pipeline import Pipeline
from buddyledger.pipeline.progress import Progress


class Follower:
    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings
        self._watcher = Watcher()
        self._pace = Pace(1, 0.003)
        self._scan: Generator[Progress, None, None] | None = None

    @property
    def busy(self) -> bool:
        return self._scan is not None

    def watch(self) -> None:
        """Watch the folders that exist now. Call this often, since they come and go."""
        self._watcher.follow(self._settings.current.places(self._settings.roots))

    def step(self, pipeline: Pipeline) -> None:
        """One step of a scan, so that a long one holds up nothing else."""
        if not self._scan and (self._watcher.changed.is_set() or self._pace.due()):
            self._watcher.changed.clear()
            self._scan = pipeline.scan(self._settings.roots)
        if self._scan:
            progress = next(self._scan, None)
            if progress is None:
                self._scan = None
            else:
                self._pace.ran(progress.listing_seconds)

    def interrupt(self) -> None:
        """Give up the scan under way. The next step starts it again."""
        if self._scan:
            self._scan.close()
            self._scan = None
            self._watcher.changed.set()

    def close(self) -> None:
        self._watcher.close()
