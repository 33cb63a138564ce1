"""Running a command with fewer rights than the tests have."""

import os
import shutil

import pytest


def need(available, reason):
    """Skip without a tool, except in CI, which must have it."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def bound_by_permissions():
    """A command prefix under which file modes apply, even to root."""
    if os.name == "nt":
        pytest.skip("file modes do not apply on Windows")
    if os.geteuid():
        return []
    need(shutil.which("setpriv"), "root ignores file modes, and setpriv is missing")
    return ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
