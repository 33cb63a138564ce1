"""The sidecar's one ledger, used by several threads and reopened after a storage failure."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from buddyledger.app.config.settings import Settings
from buddyledger.store.ledger import Ledger
from buddyledger.store.opening import open_ledger


class SharedLedger:
    """The worker thread uses `main` and alone calls `reopen`. Other threads call `use`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle = threading.Condition()
        self._users = 0
        self._branches: dict[int, Ledger] | None = None
        self._open()

    def _open(self) -> None:
        # The first connection runs no statement, so that making another from it never waits.
        self._trunk = open_ledger(self._settings.folder, self._settings.memory_mb)
        self.main = self._trunk.branch()
        self.opened_ms = int(time.time() * 1000)
        with self._idle:
            self._branches = {}

    @contextmanager
    def use(self) -> Iterator[Ledger]:
        """This thread's own connection. Do not hold it while waiting for the network."""
        with self._idle:
            if self._branches is None:
                raise OSError("the store is closed")
            thread = threading.get_ident()
            if thread not in self._branches:
                self._branches[thread] = self._trunk.branch()
            ledger = self._branches[thread]
            self._users += 1
        try:
            yield ledger
        finally:
            with self._idle:
                self._users -= 1
                self._idle.notify_all()

    def reopen(self) -> None:
        self.close()
        self._open()

    def close(self) -> None:
        with self._idle:
            branches, self._branches = self._branches or {}, None
            self._idle.wait_for(lambda: not self._users)
        for ledger in (*branches.values(), self.main, self._trunk):
            with suppress(duckdb.Error):
                ledger.close()
