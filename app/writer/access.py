"""How a command gets at the store: as the writer if there is none, else through the sidecar."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

import duckdb

from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.app.writer.handlers import carry_out
from buddyledger.app.writer.mailbox import RequestFile
from buddyledger.app.writer.requests import Reply, Request
from buddyledger.internal.locks import Lock
from buddyledger.localsources.discovery import Listing
from buddyledger.model.errors import UserError
from buddyledger.pipeline.pipeline import Pipeline
from buddyledger.pipeline.progress import Progress
from buddyledger.store import layout
from buddyledger.store.engine import first_line
from buddyledger.store.ledger import STORAGE_ERRORS
from buddyledger.store.opening import open_ledger
from buddyledger.store.published.publish import NotPublished
from buddyledger.store.revision import store_revision

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_PATIENCE_SECONDS = 5
_OTHER_SETTINGS = "The running sidecar has other prices or sources, and its own apply."


class Unwritable(UserError):
    """The store cannot be written now. What was published can still be read."""


class Busy(Unwritable):
    """Another process has the lock."""


class Writer:
    """Has requests carried out. If it gets the writer's lock, it keeps it for its `with` block."""

    def __init__(self, settings: Settings, wait_seconds: float = float("inf")) -> None:
        self._settings, self._wait_seconds = settings, wait_seconds
        self._lock = Lock(settings.folder / layout.WRITER_LOCK)
        self._pipeline: Pipeline | None = None
        self.revision: str | None = None  # The store's, after the block, if all was published.

    def __enter__(self) -> "Writer":
        prepare_folder(self._settings.folder)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pipeline:
            self._pipeline.ledger.close()
            with suppress(OSError):
                self.revision = store_revision(self._settings.folder)
        self._lock.release()

    def ask(
        self,
        request: Request,
        show: Callable[[Progress], None] = lambda _: None,
        listing: Listing | None = None,
    ) -> Reply:
        """Returns the finished reply. `listing` saves a scan from listing the files again."""
        settings = self._settings
        try:
            if self._pipeline is None:
                if not self._lock.acquire() and (reply := self._ask_sidecar(request, show)):
                    return reply
                self._pipeline = Pipeline(
                    settings.pipeline_config(), open_ledger(settings.folder, settings.memory_mb)
                )
            for reply in carry_out(self._pipeline, request, listing):
                show(reply.progress)
        except NotPublished as error:
            raise Unwritable(str(error)) from None
        except STORAGE_ERRORS as error:
            raise Unwritable(storage_trouble(settings, error)) from None
        assert reply
        return reply

    def _ask_sidecar(self, request: Request, show: Callable[[Progress], None]) -> Reply | None:
        """The sidecar's finished reply, or None if the lock became free and is now ours."""
        posted = RequestFile.post(self._settings.folder, request)
        heard, last, told = time.monotonic(), None, False
        try:
            while not self._lock.acquire():
                reply = posted.read_reply()
                if reply and reply.error:
                    raise Unwritable(reply.error)
                if reply and reply.finished:
                    if reply.sidecar and reply.sidecar.counting != self._settings.counting():
                        log.warning(_OTHER_SETTINGS)
                    else:
                        self.revision = reply.revision
                    return reply
                if reply and reply != last:
                    heard, last = time.monotonic(), reply
                    show(reply.progress)
                if time.monotonic() - heard > self._wait_seconds:
                    raise Busy("Another buddyledger is writing and does not answer.")
                if time.monotonic() - heard > _PATIENCE_SECONDS and not told:
                    log.warning("Waiting for another buddyledger that is writing...")
                    told = True
                time.sleep(_POLL_SECONDS)
        finally:
            posted.discard()
        return None


def storage_trouble(settings: Settings, error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, duckdb.OutOfMemoryException):
        return f"The store needs more memory than memory_mb allows ({settings.memory_mb})."
    if "corrupt" in str(error).lower():
        return (
            f"The store in {settings.folder} is damaged ({first_line(error)}). "
            "Restore it from a backup, or move ledger.duckdb away to start again."
        )
    return f"The store in {settings.folder} cannot be written: {first_line(error)}"
