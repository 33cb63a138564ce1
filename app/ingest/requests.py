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

import msgspec

from buddyledger.app.ingest.pipeline import Pipeline
from buddyledger.app.ingest.progress import Progress
from buddyledger.localsources.discovery import Listing
from buddyledger.store import outbox
from buddyledger.store.changes import Changes
from buddyledger.store.disk import replace_file
from buddyledger.usage.client import Root
from buddyledger.usage.records import Batch

_ABANDONED_SECONDS = 86_400
_OWN_NAME = re.compile(r"[0-9a-f]{16}\.(request|answer)(\.new)?")


class Request(msgspec.Struct):
    """All but `take` end by publishing. `repair` publishes every file again."""

    action: Literal["publish", "repair", "scan", "take", "rebuild", "resend"]
    roots: list[Root] = []
    batch: Batch | None = None


class SidecarStatus(msgspec.Struct):
    url: str
    counting: str
    trouble: list[str] = []


class Answer(msgspec.Struct):
    progress: Progress = msgspec.field(default_factory=Progress)
    finished: bool = False
    error: str | None = None
    changes: Changes | None = None
    last_export_ms: int | None = None
    sidecar: SidecarStatus | None = None


def carry_out(
    pipeline: Pipeline, request: Request, listing: Listing | None = None
) -> Iterator[Answer]:
    """Yields the answer so far between steps, and last the finished one."""
    answer = Answer()
    if request.action == "rebuild":
        answer.changes = pipeline.rebuild()
    if request.action == "resend":
        with pipeline.ledger.transaction():
            pipeline.ledger.set_fact(outbox.RESEND, "asked")
    pipeline.catch_up()
    if request.action == "scan":
        for answer.progress in pipeline.scan(request.roots, listing):
            yield answer
    if request.batch is not None:
        answer.progress.observations = pipeline.take(request.batch)
    else:
        pipeline.publish(anew=request.action == "repair")
    answer.last_export_ms = int(pipeline.ledger.facts().get("last_export", 0)) or None
    answer.finished = True
    yield answer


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
        box = os.path.join(folder, "requests")  # Asked ten times a second, so without pathlib.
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
    box = folder / "requests"
    box.mkdir(exist_ok=True)
    return box
