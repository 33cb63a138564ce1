"""A stand-in for `systemctl` that really runs the unit's command, so no service is installed."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def stand_in(folder, home):
    """Put `systemctl` in a folder for PATH. Whatever it has started ends with the block."""
    folder.mkdir(exist_ok=True)
    program = shlex.join([sys.executable, __file__])
    (folder / "systemctl").write_text(f'#!/bin/sh\nexec {program} "$@"\n')
    (folder / "systemctl").chmod(0o700)
    try:
        yield
    finally:
        _stop(home)


def _is_running(home):
    import fcntl

    with (home / "service.log").open("a") as log:  # The service holds this lock while it lives.
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _start(home):
    import fcntl

    unit = (home / ".config/systemd/user/buddyledger.service").read_text()
    command = shlex.split(re.search("ExecStart=(.*)", unit)[1].replace("$$", "$"))
    env = dict(re.findall('Environment="(.*?)=(.*)"', unit)) | {"HOME": str(home)}
    with (home / "service.log").open("a") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
    (home / "service.pid").write_text(str(process.pid))


def _stop(home):
    if _is_running(home):
        with suppress(ProcessLookupError):
            os.kill(int((home / "service.pid").read_text()), signal.SIGTERM)
    while _is_running(home):
        time.sleep(0.05)


if __name__ == "__main__":
    action = sys.argv[2]
    if action in ("restart", "disable"):
        _stop(Path.home())
    if action == "restart":
        _start(Path.home())
    sys.exit(action == "is-active" and not _is_running(Path.home()))
