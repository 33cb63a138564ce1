"""The file of a saved result, and the lock of the process that keeps one current.

Keep imports few: `statusline` loads this after every message.
"""

import json
import os
import sys
import time
import zlib
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

from buddyledger.internal.files import replace_file

Figures = dict[str, Any]
_REFUSED = (BlockingIOError, PermissionError)


def load(path: Path, question: str, inputs: str | None = None) -> Figures | None:
    """The figures that were saved for this question and these inputs, or for any if None."""
    with suppress(OSError, ValueError, RecursionError):
        header, _, body = path.read_bytes().partition(b"\n")
        match json.loads(header):
            case [str(asked), str(made_from), float(expires), int(checksum)] if (
                asked == question
                and inputs in (None, made_from)
                and time.time() < expires
                and checksum == zlib.crc32(body)
            ):
                figures: Figures = json.loads(body)
                return figures
    return None


def save(path: Path, question: str, inputs: str, body: bytes, expires: float = inf) -> None:
    """`body` is the figures as JSON. With empty `inputs`, no later check of them succeeds."""
    header = json.dumps([question, inputs, float(expires), zlib.crc32(body)])
    replace_file(path, b"%s\n%s" % (header.encode(), body))


def hold(path: Path) -> int | None:
    """Lock the file until the returned descriptor is closed. None if another process has it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, _REFUSED):
            return None
        raise
    return descriptor


def is_held(path: Path) -> bool:
    """Whether a process holds the lock. Importing filelock would double the status line's time."""
    with suppress(OSError), path.open("rb", buffering=0) as file:
        try:
            if sys.platform == "win32":
                # Windows has only exclusive locks, so a trial lock would look like a holder's to
                # another status line. Reading a locked byte fails, and takes no lock.
                file.read(1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except _REFUSED:
            return True
    return False
