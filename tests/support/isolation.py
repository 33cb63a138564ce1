"""Runs a real client where it can reach loopback and nothing else."""

import json
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

from support.restrictions import need

_ISOLATED = ["unshare", "--map-root-user", "--net"]


def installed():
    """The folder into which `.ci/clients` has put Node and the clients from npm."""
    need(os.environ.get("REAL_CLIENTS"), "run this through .ci/clients")
    return Path(os.environ["REAL_CLIENTS"])


def run_isolated(module, *args):
    """Run a module in a network namespace of its own, and return the JSON that it prints."""
    isolable = shutil.which("unshare") and not subprocess.call([*_ISOLATED, "true"])
    need(isolable, "the client cannot be confined to loopback here")
    command = [*_ISOLATED, sys.executable, "-m", module, *args]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))


def bring_up_loopback():
    """The first step of such a module."""
    import fcntl

    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    set_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
