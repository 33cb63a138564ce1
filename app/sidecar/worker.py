"""The sidecar's writing thread: reconciles exports, follows files, publishes, answers commands."""

import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress

import duckdb
import msgspec

from buddyledger.app.ingest.access import storage_trouble
from buddyledger.app.ingest.pipeline import Pipeline
from buddyledger.app.ingest.progress import Progress
from buddyledger.app.ingest.requests import (
    Answer,
    Letter,
    Request,
    SidecarStatus,
    carry_out,
    clear_abandoned,
)
from buddyledger.app.settings import Settings
from buddyledger.app.sidecar.intake import Intake
from buddyledger.app.sidecar.shared_ledger import SharedLedger
from buddyledger.localsources.files import stamp_of
from buddyledger.localsources.watch import Watcher
from buddyledger.usage.errors import UserError

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
RETRY_SECONDS = 1.0
LAST_SCAN_SECONDS = 5
_FAILURES = (OSError, duckdb.Error, UserError)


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


class Worker(threading.Thread):
    def __init__(
        self,
        settings: Settings,
        reload: Callable[[], Settings],
        shared: SharedLedger,
        intake: Intake,
        status: Callable[[], SidecarStatus],
    ) -> None:
        super().__init__(name="worker")
        self.settings = settings
        self.counts: Counter[tuple[str, str]] = Counter()
        self.trouble: str | None = None
        self.stopping = threading.Event()
        self._reload, self._shared, self._intake, self._status = reload, shared, intake, status
        self._roots = settings.roots()
        self._watcher = Watcher()
        self._settings_stamp = self._stamp_settings()
        self._saved_export_ms: int | None = None
        self._settling, self._publishing = Pace(0.25, 0.1, 1.5), Pace(0.5, 0.1)
        self._sweeping, self._chores, self._checking = Pace(1, 0.003), Pace(2, 1), Pace(10, 0.0005)
        self._start_pipeline()

    def _start_pipeline(self) -> None:
        self._pipeline = Pipeline(self.settings, self._shared.main)
        clear_abandoned(self.settings.folder)
        self._pipeline.counts = self.counts
        self._sweep: Generator[Progress, None, None] | None = None
        self._asked: tuple[Letter, Iterator[Answer]] | None = None
        self._pipeline.catch_up()
        self._intake.settled = self._intake.committed
        self._pipeline.publish()

    def run(self) -> None:
        try:
            while not self.stopping.wait(0 if self._sweep or self._asked else TICK_SECONDS):
                try:
                    if self._intake.failure:
                        raise self._intake.failure
                    self._step()
                except _FAILURES as error:
                    self._recover(error)
            self._finish()
        finally:
            self._watcher.close()

    def _step(self) -> None:
        if self._chores.due():
            self._chores.run(self._do_chores)
        if self._intake.arrived.is_set() and self._settling.due():
            self._settling.run(self._settle)
        self._answer_letters()
        self._follow_files()
        if self._pipeline.unpublished and self._publishing.due():
            self._publishing.run(self._pipeline.publish)
            self._checking.ran(0)
        elif self._checking.due():
            self._checking.run(self._check)

    def _check(self) -> None:
        """In a quiet spell. Publishing also repairs damaged files and deletes retired ones."""
        self._pipeline.publish()
        self._pipeline.ledger.rest(self.settings.folder)

    def _settle(self) -> None:
        intake = self._intake
        intake.arrived.clear()
        committed = intake.committed
        self._pipeline.catch_up()
        intake.settled = committed

    def _do_chores(self) -> None:
        if (stamp := self._stamp_settings()) != self._settings_stamp:
            self._settings_stamp = stamp
            try:
                settings = msgspec.structs.replace(self._reload(), data_dir=self.settings.data_dir)
                self._roots = settings.roots()
            except UserError as error:
                log.error("Keeping the earlier settings. %s", error)
            else:
                self.settings = self._pipeline.settings = settings
                self._intake.arrived.set()  # Catching up applies a new order of trust.
                self._pipeline.unpublished = True
        self._watcher.follow(self._roots, self.settings.sources)
        if (heard := self._intake.last_export_ms) != self._saved_export_ms:
            with self._pipeline.ledger.transaction():
                self._pipeline.ledger.set_fact("last_export", heard)
            self._saved_export_ms = heard

    def _stamp_settings(self) -> str | None:
        with suppress(OSError):
            return stamp_of(os.stat(self.settings.config))
        return None

    def _follow_files(self) -> None:
        """One step of a scan, so that a long one holds up nothing else."""
        if self._asked:
            return
        if not self._sweep and (self._watcher.changed.is_set() or self._sweeping.due()):
            self._watcher.changed.clear()
            self._sweep = self._pipeline.scan(self._roots)
        if self._sweep:
            progress = next(self._sweep, None)
            if progress is None:
                self._sweep = None
            else:
                self._sweeping.ran(progress.listing_seconds)

    def _answer_letters(self) -> None:
        for letter in Letter.waiting(self.settings.folder):
            if self._asked and self._asked[0].name == letter.name:
                continue
            try:
                request = letter.request()
            except (FileNotFoundError, PermissionError):
                continue
            except msgspec.DecodeError:
                letter.reply(Answer(finished=True, error="Restart the sidecar: it is older."))
                continue
            self._begin(letter, request)
        if self._asked:
            letter, answers = self._asked
            answer = next(answers)
            self._reply(letter, answer)
            self._asked = None if answer.finished else self._asked

    def _begin(self, letter: Letter, request: Request) -> None:
        if request.action == "scan" and self._asked:
            return  # One scan at a time.
        self._do_chores()
        answers = carry_out(self._pipeline, request)
        if request.action == "scan":
            # The command's scan takes over, and the sweep starts again after it.
            self._end_sweep()
            self._asked = letter, answers
        else:
            self._reply(letter, next(answers))

    def _end_sweep(self) -> None:
        if self._sweep:
            self._sweep.close()
            self._sweep = None
            self._watcher.changed.set()

    def _reply(self, letter: Letter, answer: Answer) -> None:
        answer.sidecar = self._status()
        letter.reply(answer)

    def _recover(self, error: Exception) -> None:
        """Refuse exports and reopen the store until it can be written again."""
        self._end_sweep()
        while not self.stopping.is_set():
            self._intake.failure = error
            trouble = storage_trouble(self.settings, error)
            if self.trouble is None:
                log.error("%s Refusing exports until that is over.", trouble)
            self.trouble = trouble
            with suppress(OSError):
                for letter in Letter.waiting(self.settings.folder):
                    self._reply(letter, Answer(finished=True, error=trouble))
            self.stopping.wait(RETRY_SECONDS)
            try:
                self._shared.reopen()
                with self._shared.main.transaction():
                    self._shared.main.set_fact("recovered", int(time.time() * 1000))
                self._start_pipeline()
            except _FAILURES as again:
                error = again
            else:
                self.trouble = self._intake.failure = None
                log.info("The store can be written again.")
                return

    def _finish(self) -> None:
        self._end_sweep()
        try:
            self._do_chores()
            self._pipeline.catch_up()
            # In a pod, the client's files go when the sidecar does.
            deadline = time.monotonic() + LAST_SCAN_SECONDS
            for _ in self._pipeline.scan(self._roots):
                if time.monotonic() > deadline:
                    break
            self._pipeline.publish()
        except _FAILURES as error:
            log.error("%s Nothing acknowledged is lost.", storage_trouble(self.settings, error))
