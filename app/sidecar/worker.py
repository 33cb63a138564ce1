"""The sidecar's writing thread. It takes turns at each job, so that none holds up the others."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar.answering import with_answer
from buddyledger.app.sidecar.eraser import Eraser
from buddyledger.app.sidecar.follower import Follower
from buddyledger.app.sidecar.intake import Intake
from buddyledger.app.sidecar.live_settings import LiveSettings
from buddyledger.app.sidecar.pace import Pace
from buddyledger.app.sidecar.recovery import FAILURES, Recovery
from buddyledger.app.sidecar.responder import Responder
from buddyledger.app.sidecar.shared_ledger import Displaced, SharedLedger
from buddyledger.app.statusline.keeper import StatusKeeper
from buddyledger.app.writer import requests, retention
from buddyledger.app.writer.access import storage_trouble
from buddyledger.app.writer.doorbell import Doorbell
from buddyledger.app.writer.handlers import carry_out
from buddyledger.app.writer.mailbox import clear_abandoned
from buddyledger.app.writer.requests import Reply, Request, SidecarStatus
from buddyledger.pipeline.config import Config
from buddyledger.pipeline.pipeline import Pipeline
from buddyledger.pipeline.rebuilding import has_current_rules
from buddyledger.store.published.manifest import MANIFEST
from buddyledger.store.published.publish import NotPublished
from buddyledger.store.revision import store_revision
from buddyledger.store.tables import inbox

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
LAST_SCAN_SECONDS = 5
# Starting and stopping wait for this much of a rebuild or of forgetting. The rest is done later.
_AWAITED_STEPS = 4


class Worker(threading.Thread):
    def __init__(
        self,
        settings: Settings,
        flags: Mapping[str, str],
        shared: SharedLedger,
        intake: Intake,
        status: Callable[[], SidecarStatus],
    ) -> None:
        super().__init__(name="worker")
        self.counts: Counter[tuple[str, str]] = Counter()
        self.stopping = threading.Event()
        self._shared, self._intake = shared, intake
        self._live = LiveSettings(settings, flags)
        self._follower = Follower(self._live)
        self._responder = Responder(settings.folder, self._begin, status)
        self._eraser = Eraser(shared)
        self.retention_notice: str | None = None
        self._recovery = Recovery(self._live, shared, intake, self._responder)
        self._saved_export_ms: int | None = None
        self._publishing_trouble: str | None = None
        self._chores, self._reconciling = Pace(2, 1), Pace(0.25, 0.1, 1.5)
        self._publishing, self._checking = Pace(0.5, 0.1), Pace(10, 0.0005)
        self._status, self._keeping = StatusKeeper(flags), Pace(0.2, 0.05, 10)
        self._start_pipeline()

    @property
    def settings(self) -> Settings:
        return self._live.current

    @property
    def settings_are_broken(self) -> bool:
        return self._live.file_is_broken

    @property
    def trouble(self) -> str | None:
        return self._recovery.trouble or self._publishing_trouble or self._eraser.trouble

    def _start_pipeline(self) -> None:
        self._pipeline = Pipeline(self._pipeline_config(), self._shared.main)
        clear_abandoned(self.settings.folder)
        self._pipeline.counts = self.counts
        self._reconcile_exports()
        if has_current_rules(self._shared.main) and (self.settings.published / MANIFEST).exists():
            self._work_briefly()
        else:
            self._pipeline.catch_up()  # Readers would have nothing that they can use meanwhile.
        self._publish()

    def _pipeline_config(self) -> Config:
        return retention.pipeline_config(self.settings, self._shared.main)

    def _work_briefly(self) -> None:
        for _ in islice(self._pipeline.work(), _AWAITED_STEPS):
            pass

    def run(self) -> None:
        doorbell = Doorbell(self.settings.folder)
        try:
            while not self.stopping.is_set():
                doorbell.wait(self._pause())
                try:
                    if self._intake.failure:
                        raise self._intake.failure
                    self._shared.check()
                    self._step()
                except FAILURES as error:
                    self._status.close()
                    self._follower.interrupt()
                    self._recovery.run(error, self._start_pipeline, self.stopping)
            self._finish()
        finally:
            doorbell.close()
            self._status.close()
            self._follower.close()

    def _pause(self) -> float:
        is_busy = self._follower.busy or self._responder.busy or self._pipeline.unfinished
        return 0 if is_busy else TICK_SECONDS

    def _step(self) -> None:
        if self._chores.due():
            self._chores.run(self._do_chores)
        if self._intake.arrived.is_set() and self._reconciling.due():
            self._reconciling.run(self._reconcile_exports)
        self._responder.step()
        if self._pipeline.unfinished and not self._responder.busy:
            self._pipeline.advance()
        if not self._responder.scanning:
            self._follower.step(self._pipeline)
        if self._pipeline.unpublished and self._publishing.due():
            self._publishing.run(self._publish)
            self._checking.ran(0)
        elif self._checking.due():
            self._checking.run(self._check)
        if not self._pipeline.unpublished and not self._responder.busy:
            self._eraser.erase_if_due()
        if not self._pipeline.unpublished and self._keeping.due():
            self._keeping.run(
                lambda: self._status.keep(self.settings, self._pipeline.scanner.read_at)
            )

    def _publish(self) -> None:
        """Publish. A failure leaves the ledger unharmed, so exports are still taken."""
        try:
            self._pipeline.publish()
        except NotPublished as error:
            if self._publishing_trouble is None:
                log.warning("%s Reports are behind until that is over.", error)
            self._publishing_trouble = str(error)
        else:
            self._publishing_trouble = None

    def _check(self) -> None:
        """Idle upkeep. Publishing also repairs damaged files and deletes retired ones."""
        self._publish()
        self._pipeline.ledger.checkpoint_if_large(self.settings.folder)

    def _reconcile_exports(self) -> None:
        intake = self._intake
        intake.arrived.clear()
        committed = intake.committed
        self._pipeline.take_inbox()
        intake.settled = committed

    def _do_chores(self) -> None:
        if self._live.reload():
            self._pipeline.config = self._pipeline_config()
            self._intake.arrived.set()  # Catching up applies a new order of trust.
            self._pipeline.unpublished = True
        if self._intake.contacted.is_set():
            self._intake.contacted.clear()
            self._pipeline.unpublished = True
        self._follower.watch()
        self._check_retention()
        if (last_ms := self._intake.last_export_ms) != self._saved_export_ms:
            with self._pipeline.ledger.transaction():
                self._pipeline.ledger.set_fact("last_export", last_ms)
            self._saved_export_ms = last_ms

    def _check_retention(self) -> None:
        notice = None
        if retention.is_unconfirmed(self.settings, self._shared.main):
            notice = retention.not_in_force(self.settings)
            if notice != self.retention_notice:
                log.warning("%s", notice)
        self.retention_notice = notice

    def _erase(self, _: Pipeline) -> bool:
        if self._responder.backing_up:  # Its transaction keeps the old file open.
            return False
        self._eraser.erase()
        return True

    def _begin(self, request: Request) -> Iterator[Reply]:
        self._do_chores()
        replies = map(self._with_revision, carry_out(self._pipeline, request, erase=self._erase))
        if isinstance(request, requests.Scan):
            self._follower.interrupt()  # The command's scan takes over.
            if request.question:
                return with_answer(replies, request.question, self.settings.published)
        return replies

    def _with_revision(self, reply: Reply) -> Reply:
        if reply.finished and not self._pipeline.unpublished:
            with suppress(OSError):
                revision = store_revision(self.settings.folder)
                # Checked afterwards, so that the revision covers no export that is unpublished.
                if not (self._intake.is_committing or inbox.last_number(self._shared.main)):
                    reply.revision = revision
        return reply

    def _finish(self) -> None:
        self._follower.interrupt()
        try:
            self._shared.check()
            self._do_chores()
            self._pipeline.take_inbox()
            # In a pod, the client's files go when the sidecar does.
            deadline = time.monotonic() + LAST_SCAN_SECONDS
            for _ in self._pipeline.scan(self._live.roots):
                if time.monotonic() > deadline:
                    break
            self._work_briefly()
            self._pipeline.publish()
        except Displaced:
            pass  # Closing the ledger says what became of it.
        except FAILURES as error:
            log.error("%s Nothing acknowledged is lost.", storage_trouble(self.settings, error))
