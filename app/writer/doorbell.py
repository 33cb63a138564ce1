"""Wakes the sidecar for a new request, which it would otherwise find only at its next poll.

The ring is an empty datagram on loopback. It carries nothing and gets no reply, so it needs no
secret. A ring that is lost, as between containers, costs only the wait.
"""

import socket
from contextlib import suppress
from pathlib import Path

from buddyledger.internal.files import replace_file
from buddyledger.store import layout

_HOST = "127.0.0.1"


class Doorbell:
    """The sidecar's side."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / layout.DOORBELL
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        with suppress(OSError):  # Commands then wait a little longer.
            self._socket.bind((_HOST, 0))
            replace_file(self._path, str(self._socket.getsockname()[1]).encode())

    def wait(self, seconds: float) -> None:
        """Returns early at a ring."""
        self._socket.settimeout(seconds)
        with suppress(OSError):
            self._socket.recv(1)

    def close(self) -> None:
        self._socket.close()
        with suppress(OSError):
            self._path.unlink()


def ring(folder: Path, seconds: float) -> bool:
    """Wake the sidecar. Returns False if the system says within `seconds` that none listens."""
    with socket.socket(type=socket.SOCK_DGRAM) as bell:
        try:
            bell.settimeout(seconds)
            bell.connect((_HOST, int((folder / layout.DOORBELL).read_bytes())))
            bell.send(b"")
            bell.recv(1)  # No reply comes, but a closed port raises an error here.
        except TimeoutError:
            pass
        except (OSError, ValueError, OverflowError):
            return False
    return True
