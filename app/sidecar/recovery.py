"""After a storage failure: refuse exports, and reopen the store until it can be written."""

import logging
import threading
import time
from collections.abc import Callable

import duckdb

from buddyledger.app.sidecar.intake import Intake
from buddyledger.app.sidecar.live_settings import LiveSettings
from buddyledger.app.sidecar.responder import Responder
from buddyledger.app.sidecar.shared_ledger import SharedLedger
from buddyledger.app.writer.access import storage_trouble
from buddyledger.model.errors import UserError

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
FAILURES = (OSError, duckdb.Error, UserError)


class Recovery:
    def __init__(
        self, settings: LiveSettings, shared: SharedLedger, intake: Intake, responder: Responder
    ) -> None:
        self._settings, self._shared = settings, shared
        self._intake, self._responder = intake, responder
        self.trouble: str | None = None

    def run(self, error: Exception, restart: Callable[[], None], stopping: threading.Event) -> None:
        """Returns once `restart` has succeeded on the reopened store, or the sidecar stops."""
        while not stopping.is_set():
            self._intake.failure = error
            trouble = storage_trouble(self._settings.current, error)
            if self.trouble is None:
                log.error("%s Refusing exports until that is over.", trouble)
            self.trouble = trouble
            self._responder.refuse_all(trouble)
            stopping.wait(RETRY_SECONDS)
            try:
                self._shared.reopen()
                with self._shared.main.transaction():
                    self._shared.main.set_fact("recovered", int(time.time() * 1000))
                restart()
            except FAILURES as again:
                error = again
            else:
                self.trouble = self._intake.failure = None
                log.info("The store can be written again.")
                return
