"""The sidecar's one ledger, used by several threads and reopened after a storage failure."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from buddyledger.app.config.settings import Settings
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.store import erasing, layout
from buddyledger.store.ledger import Ledger
from buddyledger.store.ledger_file import LedgerFile, skip_last_checkpoint
from buddyledger.store.opening import open_ledger


class Displaced(UserError, OSError):
    """The file that the sidecar opened is no longer the data folder's ledger."""


class SharedLedger:
    """The worker thread uses `main`, and alone calls `reopen` and `erase`. Others call `use`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle = threading.Condition()
        self._users = 0
        self._is_paused = False
        self._branches: dict[int, Ledger] | None = None
        self._lock_file = self._identify_lock_file()
        self._open()
        self._file = LedgerFile(settings.folder)

    def _open(self) -> None:
        # The first connection runs no statement, so that making another from it never waits.
        self._trunk = open_ledger(self._settings.folder, self._settings.memory_mb)
        self.main = self._trunk.branch()
        self.opened_ms = int(time.time() * 1000)
        with self._idle:
            self._branches = {}

    def _identify_lock_file(self) -> tuple[int, int] | None:
        with suppress(FileNotFoundError):
            status = (self._settings.folder / layout.WRITER_LOCK).stat()
            return status.st_dev, status.st_ino
        return None

    @property
    def has_lost_folder(self) -> bool:
        """Whether the writer's lock has gone with the data folder, so another may be writing."""
        with suppress(OSError):  # A folder that cannot be read for now is not gone.
            return self._identify_lock_file() != self._lock_file
        return False

    def check(self) -> None:
        """Raises `Displaced` unless a commit now would be in the data folder's ledger."""
        with self._idle:
            if self.has_lost_folder or not self._file.is_in_place():
                raise Displaced(
                    _(
                        "{folder} was moved, replaced or deleted while the sidecar ran. Move "
                        "it back, or restart the sidecar to use what is there."
                    ).format(folder=self._settings.folder / layout.LEDGER)
                )

    @contextmanager
    def use(self) -> Iterator[Ledger]:
        """This thread's own connection. Do not hold it while waiting for the network."""
        with self._idle:
            self._idle.wait_for(lambda: not self._is_paused)
            if self._branches is None:
                raise OSError("the store is closed")
            self.check()
            thread = threading.get_ident()
            if thread not in self._branches:
                self._branches[thread] = self._trunk.branch()
            ledger = self._branches[thread]
            self._users += 1
        try:
            yield ledger
            self.check()
        finally:
            with self._idle:
                self._users -= 1
                self._idle.notify_all()

    def erase(self) -> None:
        """Erase the bytes of forgotten calls. Other threads wait only while the file is swapped."""
        erasing.erase(self.main, self._settings.folder, self._settings.memory_mb, self._alone)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        try:
            with self._idle:
                self._is_paused = True
                self._idle.wait_for(lambda: not self._users)
            self.check()
            try:
                yield
            finally:
                self._file.follow_replacement()
        finally:
            with self._idle:
                self._is_paused = False
                self._idle.notify_all()

    def reopen(self) -> None:
        """Reopen the same file only: going on with another would hide that calls are missing."""
        self._disconnect()
        self.check()
        self._open()

    def close(self) -> None:
        self._disconnect()
        self._file.close()

    def _disconnect(self) -> None:
        with self._idle:
            branches, self._branches = self._branches, None
            self._idle.wait_for(lambda: not self._users)
        if branches is None:
            return
        with suppress(OSError):
            if self.has_lost_folder:
                skip_last_checkpoint(self.main)  # The log's name may now be another ledger's.
            elif not self._file.is_in_place():
                self._file.secure(self.main, self._settings.memory_mb)
        for ledger in (*branches.values(), self.main, self._trunk):
            with suppress(duckdb.Error):
                ledger.close()
