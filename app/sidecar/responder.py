"""Answers the requests that commands leave for the sidecar."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from buddyledger.app.writer.requests import Answer, Request, RequestFile, SidecarStatus
from buddyledger.store.published.publish import NotPublished


class Responder:
    """`begin` starts the work for a request, and yields the answer so far between its steps."""

    def __init__(
        self,
        folder: Path,
        begin: Callable[[Request], Iterator[Answer]],
        status: Callable[[], SidecarStatus],
    ) -> None:
        self._folder, self._begin, self._status = folder, begin, status
        self._running: dict[str, tuple[RequestFile, Request, Iterator[Answer]]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._running)

    @property
    def scanning(self) -> bool:
        return any(request.action == "scan" for _, request, _ in self._running.values())

    def step(self) -> None:
        """Take one step of every request. Most have only one, and scans run one at a time."""
        for posted in RequestFile.waiting(self._folder):
            if posted.name in self._running:
                continue
            try:
                request = posted.request()
            except (FileNotFoundError, PermissionError):
                continue
            except msgspec.DecodeError:
                error = "The running sidecar is of another version than this command. Restart it."
                posted.reply(Answer(finished=True, error=error))
                continue
            if not (request.action == "scan" and self.scanning):
                self._running[posted.name] = posted, request, self._begin(request)
        for posted, _, answers in list(self._running.values()):
            answer = _next_answer(answers)
            self._reply(posted, answer)
            if answer.finished:
                del self._running[posted.name]

    def refuse_all(self, trouble: str) -> None:
        self._running.clear()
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
