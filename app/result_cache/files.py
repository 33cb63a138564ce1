"""Reading and writing an answer, and who is at work on one. The status line needs this light."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from buddyledger.internal.files import replace_file

Figures = dict[str, Any]
_REFUSED = (BlockingIOError, PermissionError)


def read(path: Path) -> tuple[str, Figures] | None:
    """The seal and the figures."""
    with suppress(OSError, ValueError, RecursionError):
        match json.loads(path.read_bytes()):
            case [str(seal), dict(figures)]:
                return seal, figures
    return None


def write(path: Path, seal: str, figures: bytes) -> None:
    """`figures` is JSON."""
    replace_file(path, b'["%s",%s]' % (seal.encode(), figures))


def hold(path: Path) -> int | None:
    """Lock the file until the returned descriptor is closed, or the process dies."""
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
    """Without filelock, which takes as long to import as the status line has in all."""
    with suppress(OSError), path.open("rb", buffering=0) as file:
        try:
            if sys.platform == "win32":
                # Its locks are all exclusive, so another who asks would take ours for the holder's.
                # It also refuses to read a locked byte.
                file.read(1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except _REFUSED:
            return True
    return False
