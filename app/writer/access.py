"""How a command gets at the store: as the writer if there is none, else through the sidecar."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

import duckdb

from buddyledger.app.config.settings import Settings
from buddyledger.app.writer import requests, retention
from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.app.writer.doorbell import ring
from buddyledger.app.writer.handlers import carry_out, erase_now
from buddyledger.app.writer.mailbox import RequestFile
from buddyledger.app.writer.requests import Reply, Request
from buddyledger.internal.i18n import N_, _, in_english
from buddyledger.internal.locks import Lock
from buddyledger.localsources.discovery import Listing
from buddyledger.model.errors import UserError
from buddyledger.pipeline.pipeline import Pipeline
from buddyledger.pipeline.progress import Progress
from buddyledger.store import erasing, layout
from buddyledger.store.engine import first_line
from buddyledger.store.erasing import NotErased
from buddyledger.store.ledger import STORAGE_ERRORS
from buddyledger.store.opening import open_ledger
from buddyledger.store.published.publish import NotPublished
from buddyledger.store.revision import store_revision

log = logging.getLogger(__name__)

_QUEUED = N_(
    "The store has the list of calls, so this will still be carried out: by the sidecar, "
    "or by the next command that can write."
)
NOT_QUEUED = N_("Nothing was forgotten by this `forget`, and nothing will be. Run it again.")
_POLL_SECONDS = 0.005
PATIENCE_SECONDS = 5  # After this long without news, a command says what it waits for.
_OTHER_WRITER = N_("Waiting for another buddyledger that is writing...")
_AT_WORK = N_("The running sidecar is working on this...")
_OTHER_SETTINGS = N_("The running sidecar has other prices or sources, and its own apply.")


class Unwritable(UserError):
    """The store cannot be written now. What was published can still be read."""


class Busy(Unwritable):
    """Another process has the lock."""


class Writer:
    """Has requests carried out. If it gets the writer's lock, it keeps it for its `with` block."""

    def __init__(
        self, settings: Settings, wait_seconds: float = float("inf"), *, notices: bool = True
    ) -> None:
        """`notices` says whether to warn of a retention that is set but not in force."""
        self._settings, self._wait_seconds, self._notices = settings, wait_seconds, notices
        self._lock = Lock(settings.folder / layout.WRITER_LOCK)
        self._pipeline: Pipeline | None = None
        self._is_queued = False  # Whether any reply to the current request said so.
        self.revision: str | None = None  # The store's, after the block, if all was published.

    def __enter__(self) -> "Writer":
        prepare_folder(self._settings.folder)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pipeline:
            self._pipeline.ledger.close()
            with suppress(OSError):
                self.revision = store_revision(self._settings.folder)
        self._lock.release()

    def ask(
        self,
        request: Request,
        show: Callable[[Progress], None] = lambda progress: None,
        listing: Listing | None = None,
    ) -> Reply:
        """Returns the finished reply. `listing` saves a scan from listing the files again."""
        self._is_queued = False
        try:
            reply = self._ask(request, show, listing)
        except (UserError, *STORAGE_ERRORS) as error:
            message = storage_trouble(self._settings, error)
            if isinstance(request, requests.Forget | requests.ForgetAll):
                raise Unwritable(
                    f"{message}\n{_QUEUED if self._is_queued else NOT_QUEUED}"
                ) from None
            if isinstance(error, (NotPublished, *STORAGE_ERRORS)):
                raise Unwritable(message) from None
            raise
        except KeyboardInterrupt:
            if self._is_queued:
                log.warning(_(_QUEUED))
            raise
        days = self._settings.retention_days
        if self._notices and days and days != reply.confirmed_days:
            log.warning("%s", retention.not_in_force(self._settings))
            self._notices = False
        return reply

    def _ask(
        self, request: Request, show: Callable[[Progress], None], listing: Listing | None
    ) -> Reply:
        is_writer = self._pipeline is not None or self._lock.acquire()
        if not is_writer and (reply := self._ask_sidecar(request, show)):
            return reply
        with in_english():  # As a sidecar would: the writer stores some of its messages.
            reply, pipeline = self._carry_out(request, show, listing)
        # Retention, or a `forget` that was killed. No sidecar will come back to this later.
        if not pipeline.unpublished and erasing.is_due(pipeline.ledger):
            try:
                erase_now(pipeline)
            except NotErased as error:
                log.warning("%s", error)
        return reply

    def _carry_out(
        self, request: Request, show: Callable[[Progress], None], listing: Listing | None
    ) -> tuple[Reply, Pipeline]:
        settings = self._settings
        if self._pipeline is None:
            ledger = open_ledger(settings.folder, settings.memory_mb)
            self._pipeline = Pipeline(retention.pipeline_config(settings, ledger), ledger)
        pipeline = self._pipeline
        for reply in carry_out(pipeline, request, listing):
            self._is_queued |= reply.queued
            show(reply.progress)
        assert reply
        if reply.error:
            raise Unwritable(reply.error)
        return reply, pipeline

    def _ask_sidecar(self, request: Request, show: Callable[[Progress], None]) -> Reply | None:
        """The sidecar's finished reply, or None if the lock became free and is now ours."""
        posted = RequestFile.post(self._settings.folder, request)
        ring(self._settings.folder, 0)
        heard, last, told = time.monotonic(), None, False
        try:
            while not self._lock.acquire():
                reply = posted.read_reply()
                self._is_queued |= bool(reply and reply.queued)
                if reply and reply.error:
                    raise Unwritable(reply.error)
                if reply and reply.finished:
                    if reply.sidecar and reply.sidecar.counting != self._settings.counting():
                        log.warning(_(_OTHER_SETTINGS))
                    else:
                        self.revision = reply.revision
                    return reply
                if reply and reply != last:
                    heard, last = time.monotonic(), reply
                    show(reply.progress)
                if time.monotonic() - heard > self._wait_seconds:
                    raise Busy(_("Another buddyledger is writing and does not answer."))
                if time.monotonic() - heard > PATIENCE_SECONDS and not told:
                    log.warning(_(_AT_WORK if last else _OTHER_WRITER))
                    told = True
                time.sleep(_POLL_SECONDS)
        finally:
            posted.discard()
        return None


def storage_trouble(settings: Settings, error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, duckdb.OutOfMemoryException):
        return _("The store needs more memory than memory_mb allows ({memory_mb}).").format(
            memory_mb=settings.memory_mb
        )
    if "corrupt" in str(error).lower():
        return _(
            "The store in {folder} is damaged ({cause}). Restore it from a backup, or move "
            "ledger.duckdb away to start again."
        ).format(folder=settings.folder, cause=first_line(error))
    return _("The store in {folder} cannot be written: {cause}").format(
        folder=settings.folder, cause=first_line(error)
    )
