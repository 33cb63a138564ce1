"""The command on a pseudo-terminal."""

import os
import re
import select
import subprocess
from contextlib import contextmanager, suppress

import pytest

from support.product import COMMAND

_ESCAPE = re.compile(r"\x1b\[[\d;]*[A-Za-z]|\r")


class Terminal:
    def __init__(self, process, screen):
        self.process, self._screen, self._received = process, screen, b""

    def read(self, seconds=0.1):
        """All that was printed so far, without colours and cursor movements."""
        with suppress(OSError):  # The command has ended.
            while select.select([self._screen], [], [], seconds)[0]:
                if not (more := os.read(self._screen, 2**16)):
                    break
                self._received += more
        return _ESCAPE.sub("", self._received.decode(errors="replace"))


@contextmanager
def on_a_terminal(product, *args, columns=80, lines=24):
    termios = pytest.importorskip("termios")
    screen, device = os.openpty()
    termios.tcsetwinsize(device, (lines, columns))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    process = subprocess.Popen([COMMAND, *args], env=product.env, cwd=product.root, **streams)
    os.close(device)
    try:
        yield Terminal(process, screen)
    finally:
        process.kill()
        process.wait()
        os.close(screen)


def shown(product, *args, **size):
    with on_a_terminal(product, *args, **size) as terminal:
        text = terminal.read(seconds=60)
        assert terminal.process.wait(60) == 0, text
    return text
