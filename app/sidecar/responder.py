"""Answers the requests that commands leave for the sidecar."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from buddyledger.app.ingest.requests import Answer, Request, RequestFile, SidecarStatus
from buddyledger.store.publish import NotPublished


class Responder:
    """`begin` starts the work for a request, and yields the answer so far between its steps."""

    def __init__(
        self,
        folder: Path,
        begin: Callable[[Request], Iterator[Answer]],
        status: Callable[[], SidecarStatus],
    ) -> None:
        self._folder, self._begin, self._status = folder, begin, status
        self._scan: tuple[RequestFile, Iterator[Answer]] | None = None

    @property
    def busy(self) -> bool:
        return self._scan is not None

    def step(self) -> None:
        """Answer every short request, and take one step of one scan."""
        for posted in RequestFile.waiting(self._folder):
            if self._scan and self._scan[0].name == posted.name:
                continue
            try:
                request = posted.request()
            except (FileNotFoundError, PermissionError):
                continue
            except msgspec.DecodeError:
                posted.reply(Answer(finished=True, error="Restart the sidecar: it is older."))
                continue
            if request.action != "scan":
                self._reply(posted, _next_answer(self._begin(request)))
            elif not self._scan:
                self._scan = posted, self._begin(request)
        if self._scan:
            posted, answers = self._scan
            answer = _next_answer(answers)
            self._reply(posted, answer)
            self._scan = None if answer.finished else self._scan

    def refuse_all(self, trouble: str) -> None:
        self._scan = None
        with suppress(OSError):
            for posted in RequestFile.waiting(self._folder):
                self._reply(posted, Answer(finished=True, error=trouble))

    def _reply(self, posted: RequestFile, answer: Answer) -> None:
        answer.sidecar = self._status()
        # On Windows a program may hold the last answer open. The request then stays, and is redone.
        with suppress(PermissionError):
            posted.reply(answer)


def _next_answer(answers: Iterator[Answer]) -> Answer:
    try:
        return next(answers)
    except NotPublished as error:
        return Answer(finished=True, error=str(error))
