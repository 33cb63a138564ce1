"""Erases the bytes of forgotten calls in a sidecar: on a timer, or at once for `forget`."""

import logging
import time

from buddyledger.app.sidecar.shared_ledger import SharedLedger
from buddyledger.store import erasing

log = logging.getLogger(__name__)

# Retention forgets every hour, and each erasing copies the whole ledger.
INTERVAL_SECONDS = 12 * 3600
_CHECK_SECONDS, _RETRY_SECONDS = 5, 600


class Eraser:
    def __init__(self, shared: SharedLedger) -> None:
        self._shared = shared
        self._check_at = 0.0
        self.trouble: str | None = None

    def erase_if_due(self) -> None:
        """Call this when all is published. A failure is no reason to refuse exports."""
        if time.monotonic() < self._check_at:
            return
        self._check_at = time.monotonic() + _CHECK_SECONDS
        if erasing.is_due(self._shared.main, INTERVAL_SECONDS):
            try:
                self.erase()
            except erasing.NotErased as error:
                log.warning("%s", error)

    def erase(self) -> None:
        try:
            self._shared.erase()
        except erasing.NotErased as error:
            self.trouble, self._check_at = str(error), time.monotonic() + _RETRY_SECONDS
            raise
        self.trouble = None
