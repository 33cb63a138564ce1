"""Replies to the requests that commands leave for the sidecar."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from buddyledger.app.writer import requests
from buddyledger.app.writer.mailbox import RequestFile
from buddyledger.app.writer.requests import Reply, Request, SidecarStatus
from buddyledger.internal.i18n import _
from buddyledger.store.published.publish import NotPublished


class Responder:
    """`begin` starts the work for a request, and yields the reply so far between its steps."""

    def __init__(
        self,
        folder: Path,
        begin: Callable[[Request], Iterator[Reply]],
        status: Callable[[], SidecarStatus],
    ) -> None:
        self._folder, self._begin, self._status = folder, begin, status
        self._running: dict[str, tuple[RequestFile, Request, Iterator[Reply]]] = {}
        self._queued: set[str] = set()  # The unfinished requests whose replies said so.

    @property
    def busy(self) -> bool:
        return bool(self._running)

    @property
    def scanning(self) -> bool:
        return any(isinstance(request, requests.Scan) for _, request, _ in self._running.values())

    @property
    def backing_up(self) -> bool:
        return any(isinstance(request, requests.Backup) for _, request, _ in self._running.values())

    def step(self) -> None:
        """Take one step of every request. Most have only one, and scans run one at a time."""
        for posted in RequestFile.waiting(self._folder):
            if posted.name in self._running:
                continue
            try:
                request = posted.read_request()
            except (FileNotFoundError, PermissionError):
                continue
            except msgspec.DecodeError:
                error = _(
                    "The running sidecar is of another version than this command. Restart it."
                )
                posted.write_reply(Reply(finished=True, error=error))
                continue
            if not (isinstance(request, requests.Scan) and self.scanning):
                self._running[posted.name] = posted, request, self._begin(request)
        for posted, _request, replies in list(self._running.values()):
            reply = _next_reply(replies)
            self._reply(posted, reply)
            if reply.finished:
                del self._running[posted.name]

    def refuse_all(self, trouble: str) -> None:
        self._running.clear()
        with suppress(OSError):
            for posted in RequestFile.waiting(self._folder):
                self._reply(posted, Reply(finished=True, error=trouble))

    def _reply(self, posted: RequestFile, reply: Reply) -> None:
        reply.sidecar = self._status()
        # The command may see only the last reply, so an error must repeat this.
        reply.queued |= posted.name in self._queued
        if reply.finished:
            self._queued.discard(posted.name)
        elif reply.queued:
            self._queued.add(posted.name)
        # On Windows a program may hold the last reply open. The request then stays, and is redone.
        with suppress(PermissionError):
            posted.write_reply(reply)


def _next_reply(replies: Iterator[Reply]) -> Reply:
    try:
        return next(replies)
    except NotPublished as error:
        return Reply(finished=True, error=str(error))
