"""How a command asks a running sidecar: a request and its reply are two files in the data folder.

Files in that private folder need no port and no secret, and work the same on every system.
"""

import os
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from buddyledger.app.writer.requests import Reply, Request
from buddyledger.internal.files import replace_file
from buddyledger.store import layout

_ABANDONED_SECONDS = 86_400
_OWN_NAME = re.compile(r"[0-9a-f]{16}\.(request|answer)(\.new)?")


class RequestFile:
    """One request's two files. The sidecar removes the request, and the command the reply."""

    def __init__(self, path: Path) -> None:
        self._request, self._reply = path, path.with_suffix(".answer")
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

    def read_request(self) -> Request:
        request: Request = msgspec.json.decode(self._request.read_bytes(), type=Request)
        return request

    def write_reply(self, reply: Reply) -> None:
        if self._request.exists():
            replace_file(self._reply, msgspec.json.encode(reply))
        if reply.finished:
            self._request.unlink(missing_ok=True)

    def read_reply(self) -> Reply | None:
        try:
            return msgspec.json.decode(self._reply.read_bytes(), type=Reply)
        except (FileNotFoundError, PermissionError):  # Windows, while it is being replaced.
            return None

    def discard(self) -> None:
        for path in (self._request, self._reply):
            with suppress(OSError):
                path.unlink()


def clear_abandoned(folder: Path) -> None:
    for path in _box(folder).iterdir():
        with suppress(OSError):
            is_ours = _OWN_NAME.fullmatch(path.name)
            if is_ours and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def clear_answers(folder: Path) -> None:
    """Delete the reports that killed commands never fetched. They may name forgotten calls."""
    for path in _box(folder).glob("*.answer"):
        with suppress(OSError, msgspec.DecodeError):
            posted = RequestFile(path.with_suffix(".request"))
            if (reply := posted.read_reply()) and reply.answer:
                posted.discard()


def _box(folder: Path) -> Path:
    box = folder / layout.REQUESTS
    box.mkdir(exist_ok=True)
    return box
