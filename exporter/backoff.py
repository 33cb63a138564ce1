"""How long to wait before trying a destination again, be it a hub or the lake."""

import random

FIRST_SECONDS = 1.0
LONGEST_SECONDS = 60.0
# A destination may ask for more than our own longest pause, but cannot switch a sender off.
LONGEST_ASKED_SECONDS = 3600.0


class Backoff:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._ceiling = FIRST_SECONDS

    def next_pause(self, asked_seconds: float = 0) -> float:
        """Seconds to wait. They are random, so that senders do not all come back at once."""
        ceiling = min(self._ceiling, LONGEST_SECONDS)
        self._ceiling = 2 * ceiling
        return max(random.uniform(ceiling / 2, ceiling), min(asked_seconds, LONGEST_ASKED_SECONDS))
