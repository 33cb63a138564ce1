"""What a command asks of the writer, and the folder in which it asks a running sidecar.

Files in the private data folder need no port and no secret, and work the same on every system.
Every request is safe to repeat, so a command may redo one that a dying sidecar left unanswered.
"""

import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import duckdb
import msgspec

from buddyledger.exporter.otlp.backlog import waiting_calls
from buddyledger.exporter.otlp.queues import Route
from buddyledger.internal.files import replace_file
from buddyledger.localsources.discovery import Listing
from buddyledger.model.records import Batch
from buddyledger.pipeline import rebuilding
from buddyledger.pipeline.pipeline import Pipeline
from buddyledger.pipeline.progress import Progress
from buddyledger.sdk.client import Root
from buddyledger.store import layout
from buddyledger.store.backup import export_tables
from buddyledger.store.engine import first_line
from buddyledger.store.staging import staged
from buddyledger.store.tables import forget_queue, outbox
from buddyledger.store.tables.changes import Changes

CHOSEN_FILE = "chosen.jsonl"
_ABANDONED_SECONDS = 86_400
_OWN_NAME = re.compile(r"[0-9a-f]{16}\.(request|answer)(\.new)?")


class Request(msgspec.Struct):
    """All but `take` and `backup` end by publishing. `repair` publishes every file again."""

    action: Literal["publish", "repair", "scan", "take", "rebuild", "resend", "forget", "backup"]
    roots: list[Root] = []
    batch: Batch | None = None
    route: Route | None = None  # To count the calls that wait for it.
    withheld_products: tuple[str, ...] = ()  # Whose calls never go there.
    staged: str = ""  # The staging folder with the calls to forget, or for the backup.
    everything: bool = False


class SidecarStatus(msgspec.Struct):
    url: str
    counting: str
    trouble: list[str] = []
    forwarding_to: str | None = None
    forwarding_fails: bool = False


class Answer(msgspec.Struct):
    progress: Progress = msgspec.field(default_factory=Progress)
    steps: int = 0  # Of the work that was asked for, which shows that it goes on.
    finished: bool = False
    error: str | None = None
    changes: Changes | None = None
    last_export_ms: int | None = None
    waiting_calls: int | None = None
    sidecar: SidecarStatus | None = None
    stamp: str | None = None  # The store's, if a sidecar has published all that it holds.


def carry_out(
    pipeline: Pipeline, request: Request, listing: Listing | None = None
) -> Iterator[Answer]:
    """Yields the answer so far between steps, and last the finished one."""
    answer, ledger = Answer(), pipeline.ledger
    folder = staged(pipeline.config.folder, request.staged)
    if request.action == "backup":
        yield from _back_up(pipeline, folder)
        return

    def work() -> Iterator[Answer]:
        for _ in pipeline.work():
            # Any other command may give up waiting, and read what was last published.
            answer.steps += request.action in ("rebuild", "forget")
            yield answer

    if request.action == "rebuild":
        rebuilding.begin(ledger, pipeline.config.policy)
    if request.action == "forget":
        yield from work()
        if request.everything:
            forget_queue.enqueue_all(ledger, pipeline.config.policy)
        elif (folder / CHOSEN_FILE).exists():
            forget_queue.enqueue_file(ledger, folder / CHOSEN_FILE)
        else:
            yield Answer(finished=True, error="The list of calls is gone. Nothing was forgotten.")
            return
    if request.action == "resend":
        with pipeline.ledger.transaction():
            pipeline.ledger.set_fact(outbox.RESEND, "asked")
    yield from work()
    if request.action == "rebuild":
        answer.changes = pipeline.changes
    if request.action == "scan":
        for answer.progress in pipeline.scan(request.roots, listing):
            yield answer
    if request.batch is not None:
        answer.progress.observations = pipeline.take(request.batch)
    else:
        while not pipeline.publish(anew=request.action == "repair"):
            yield from work()
    if request.route:
        policy = pipeline.config.policy.excluding(request.withheld_products)
        answer.waiting_calls = waiting_calls(pipeline.ledger, request.route, policy)
    answer.last_export_ms = int(pipeline.ledger.facts().get("last_export", 0)) or None
    answer.finished = True
    yield answer


def _back_up(pipeline: Pipeline, folder: Path) -> Iterator[Answer]:
    try:
        for steps, _ in enumerate(export_tables(pipeline.ledger, folder), 1):
            yield Answer(steps=steps)
    except (OSError, duckdb.OperationalError) as error:
        # The ledger was only read, so this is no reason for a sidecar to refuse exports.
        yield Answer(finished=True, error=f"The backup cannot be written: {first_line(error)}")
    else:
        yield Answer(finished=True)


class RequestFile:
    """One request's two files. The sidecar removes the request, and the command the answer."""

    def __init__(self, path: Path) -> None:
        self._request, self._answer = path, path.with_suffix(".answer")
        self.name = path.stem

    @classmethod
    def post(cls, folder: Path, request: Request) -> "RequestFile":
        posted = cls(_box(folder) / f"{secrets.token_hex(8)}.request")
        replace_file(posted._request, msgspec.json.encode(request))
        return posted

    @classmethod
    def waiting(cls, folder: Path) -> list["RequestFile"]:
        # Asked ten times a second, so without pathlib.
        box = os.path.join(folder, layout.REQUESTS)
        names = filter(_OWN_NAME.fullmatch, os.listdir(box))
        return [cls(Path(box, name)) for name in names if name.endswith(".request")]

    def request(self) -> Request:
        return msgspec.json.decode(self._request.read_bytes(), type=Request)

    def reply(self, answer: Answer) -> None:
        if self._request.exists():
            replace_file(self._answer, msgspec.json.encode(answer))
        if answer.finished:
            self._request.unlink(missing_ok=True)

    def answer(self) -> Answer | None:
        try:
            return msgspec.json.decode(self._answer.read_bytes(), type=Answer)
        except (FileNotFoundError, PermissionError):  # Windows, while it is being replaced.
            return None

    def discard(self) -> None:
        for path in (self._request, self._answer):
            with suppress(OSError):
                path.unlink()


def clear_abandoned(folder: Path) -> None:
    for path in _box(folder).iterdir():
        with suppress(OSError):
            is_ours = _OWN_NAME.fullmatch(path.name)
            if is_ours and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def _box(folder: Path) -> Path:
    box = folder / layout.REQUESTS
    box.mkdir(exist_ok=True)
    return box
