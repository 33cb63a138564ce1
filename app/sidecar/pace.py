"""How often a recurring job runs."""

import time
from collections.abc import Callable


class Pace:
    """Repeats a job no sooner than `shortest`, and so that it takes at most `share` of the time."""

    def __init__(self, shortest: float, share: float, longest: float = 60) -> None:
        self._shortest, self._share, self._longest = shortest, share, longest
        self._next = self._last_seconds = 0.0

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def ran(self, seconds: float) -> None:
        # One slow run, such as the one that loads the price list, is no reason to hold back.
        usual, self._last_seconds = min(seconds, self._last_seconds), seconds
        pause = min(max(self._shortest, usual / self._share), self._longest)
        self._next = time.monotonic() + pause

    def run(self, job: Callable[[], object]) -> None:
        started = time.monotonic()
        job()
        self.ran(time.monotonic() - started)
