"""How a command gets at the store: as the writer if there is none, else through the sidecar."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import click
import duckdb

from buddyledger.app.cli.last_report import store_stamp
from buddyledger.app.ingest.locks import Lock, prepare_folder
from buddyledger.app.ingest.pipeline import Pipeline
from buddyledger.app.ingest.progress import Progress, progress_line
from buddyledger.app.ingest.requests import Answer, Letter, Request, carry_out
from buddyledger.app.settings import Settings
from buddyledger.store.engine import Connection, first_line
from buddyledger.store.ledger import STORAGE_ERRORS, Ledger
from buddyledger.store.reader import DamagedFiles, open_published
from buddyledger.store.views import MANIFEST
from buddyledger.usage.errors import UserError

T = TypeVar("T")
_POLL_SECONDS = 0.02
_PATIENCE_SECONDS = 5
# A writer that shows no sign of life for this long does not hold up a reader.
_READER_WAIT_SECONDS = 30
_OTHER_SETTINGS = "The running sidecar has other prices or sources, and its own apply."
# The other commands need observations or local paths, which stay on each hub.
_LAKE_COMMANDS = ("report", "sql", "coverage")


class Unwritable(UserError):
    """The store cannot be written now. What was published can still be read."""


class Writer:
    """Once it has the lock, it keeps it until the `with` block ends."""

    def __init__(self, settings: Settings, wait_seconds: float = float("inf")) -> None:
        self._settings, self._wait_seconds = settings, wait_seconds
        self._lock = Lock(settings.folder, "writer")
        self._pipeline: Pipeline | None = None
        self.left_at: str | None = None  # The store's stamp, if it was this process that wrote.

    def __enter__(self) -> "Writer":
        prepare_folder(self._settings.folder)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pipeline:
            self._pipeline.ledger.close()
            with suppress(OSError):
                self.left_at = store_stamp(self._settings)
        self._lock.release()

    def ask(self, request: Request, show: Callable[[Progress], None] = lambda _: None) -> Answer:
        settings = self._settings
        try:
            if self._pipeline is None:
                if not self._lock.acquire() and (answer := self._ask_sidecar(request, show)):
                    return answer
                self._pipeline = Pipeline(
                    settings, Ledger.open(settings.folder, settings.memory_mb)
                )
            for answer in carry_out(self._pipeline, request):
                show(answer.progress)
        except STORAGE_ERRORS as error:
            raise Unwritable(storage_trouble(settings, error)) from None
        assert answer
        return answer

    def _ask_sidecar(self, request: Request, show: Callable[[Progress], None]) -> Answer | None:
        """None once the lock is ours: its holder was another command, or has stopped."""
        letter = Letter.post(self._settings.folder, request)
        heard, last, told = time.monotonic(), None, False
        try:
            while not self._lock.acquire():
                answer = letter.answer()
                if answer and answer.error:
                    raise Unwritable(answer.error)
                if answer and answer.finished:
                    if answer.sidecar and answer.sidecar.counting != self._settings.counting():
                        click.echo(_OTHER_SETTINGS, err=True)
                    return answer
                if answer and answer != last:
                    heard, last = time.monotonic(), answer
                    show(answer.progress)
                if time.monotonic() - heard > self._wait_seconds:
                    raise Unwritable("Another buddyledger is writing and does not answer.")
                if time.monotonic() - heard > _PATIENCE_SECONDS and not told:
                    click.echo("Waiting for another buddyledger that is writing...", err=True)
                    told = True
                time.sleep(_POLL_SECONDS)
        finally:
            letter.discard()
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


def _reads_lake(settings: Settings) -> bool:
    """Whether the running command reads the lake. It then leaves the data folder alone."""
    return bool(settings.lake) and click.get_current_context().command.name in _LAKE_COMMANDS


def refresh(settings: Settings, *, scan: bool) -> str | None:
    """Bring the published files up to date for reading. If that fails, say so and go on.

    Returns the store's stamp if nothing is left to do: no sidecar runs and no file was refused.
    """
    if _reads_lake(settings):
        return None
    request = Request("scan", settings.roots()) if scan else Request("publish")
    published = (settings.published / MANIFEST).exists()
    try:
        writer = Writer(settings, _READER_WAIT_SECONDS if published else float("inf"))
        with progress_line() as show, writer:
            answer = writer.ask(request, show)
        return None if answer.progress.diagnostics else writer.left_at
    except Unwritable as error:
        if not published:
            raise
        click.echo(f"{error}\nShowing what was last published, which may be behind.", err=True)
        return None


def open_reader(settings: Settings) -> Connection:
    """Always the local store, so that a hub's page works while the lake is down."""
    return open_published(settings.published, settings.keep_attributes)


def read(settings: Settings, query: Callable[[Connection], T]) -> T:
    """Run the query on the published files. If one is damaged, publish them again first."""
    if _reads_lake(settings):
        from buddyledger.app.sidecar import lake

        return lake.read(settings, query)
    for last_try in (False, True):
        try:
            with open_reader(settings) as db:
                return query(db)
        except (DamagedFiles, duckdb.Error) as error:
            if last_try:
                raise UserError(first_line(error)) from None
            with Writer(settings) as writer:
                writer.ask(Request("repair"))
    raise AssertionError
