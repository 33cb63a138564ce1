"""Installing, asking about and removing the service with each system's own manager."""

import getpass
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol

from buddyledger.app.service import files
from buddyledger.app.service.files import LABEL, STOP_SECONDS, Launch
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.store import layout

State = Literal["running", "stopped", "absent"]
_UNIT = "buddyledger.service"
# A task's status is in the user's language, so its last result has to tell. That is
# SCHED_S_TASK_RUNNING until the trigger next fires, and then "refused", since it already runs.
_TASK_IS_RUNNING = ('"267009"', '"-2147020576"', '"2147946720"')


class Manager(Protocol):
    path: Path  # Of the file that describes the service.
    encoding: str
    log: str  # Where to find it.

    def describe(self, launch: Launch) -> str: ...

    def start(self) -> None:
        """Make the written file take effect, now and at every login."""

    def state(self) -> State: ...

    def remove(self) -> None: ...


def _run(program: str, *arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    found = shutil.which(program)
    if found is None:
        raise UserError(
            _(
                "{program} is not on this machine. Have your own supervisor run `buddyledger "
                "serve`."
            ).format(program=program)
        )
    done = subprocess.run(
        [found, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="oem" if sys.platform == "win32" else None,
        errors="replace",
    )
    if check and done.returncode:
        said = (done.stderr or done.stdout).strip()
        raise UserError(f"`{program} {' '.join(arguments)}` failed: {said}")
    return done


class Systemd:
    encoding = "utf-8"
    log = "journalctl --user -u buddyledger"

    def __init__(self, folder: Path) -> None:
        base = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.path = base / "systemd" / "user" / _UNIT

    def describe(self, launch: Launch) -> str:
        return files.systemd_unit(launch)

    def start(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", _UNIT)
        _run("systemctl", "--user", "restart", _UNIT)

    def state(self) -> State:
        if not self.path.exists():
            return "absent"
        stopped = _run("systemctl", "--user", "is-active", _UNIT, check=False).returncode
        return "stopped" if stopped else "running"

    def remove(self) -> None:
        _run("systemctl", "--user", "disable", "--now", _UNIT)
        self.path.unlink()
        _run("systemctl", "--user", "daemon-reload")


class Launchd:
    encoding = "utf-8"

    def __init__(self, folder: Path) -> None:
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"
        self.log = str(folder / layout.SERVICE_LOG)

    @property
    def _domain(self) -> str:
        return f"gui/{Path.home().stat().st_uid}"

    def describe(self, launch: Launch) -> str:
        return files.launchd_plist(launch, self.log)

    def start(self) -> None:
        self._unload()
        _run("launchctl", "enable", f"{self._domain}/{LABEL}")
        _run("launchctl", "bootstrap", self._domain, str(self.path))

    def state(self) -> State:
        if not self.path.exists():
            return "absent"
        return "running" if "state = running" in self._print().stdout else "stopped"

    def remove(self) -> None:
        self._unload()
        self.path.unlink()

    def _print(self) -> subprocess.CompletedProcess[str]:
        return _run("launchctl", "print", f"{self._domain}/{LABEL}", check=False)

    def _unload(self) -> None:
        """Stop the job and wait: `bootout` may return early, and `bootstrap` would then fail."""
        _run("launchctl", "bootout", f"{self._domain}/{LABEL}", check=False)
        if not wait_until(lambda: self._print().returncode != 0, STOP_SECONDS + 5):
            raise UserError(_("The running service does not stop. Try again in a moment."))


class TaskScheduler:
    encoding = "utf-16"

    def __init__(self, folder: Path) -> None:
        self.path = folder / layout.SERVICE_TASK
        self.log = str(folder / layout.SERVICE_LOG)
        user = os.environ.get("USERNAME") or getpass.getuser()
        self._account = "\\".join(filter(None, (os.environ.get("USERDOMAIN"), user)))
        self._task = ("/TN", f"buddyledger-{user}")  # All users share one list of tasks.

    def describe(self, launch: Launch) -> str:
        return files.scheduled_task(launch, self.log, self._account)

    def start(self) -> None:
        _run("schtasks", "/Create", *self._task, "/XML", str(self.path), "/F")
        self._end()
        _run("schtasks", "/Run", *self._task)

    def state(self) -> State:
        done = _run("schtasks", "/Query", *self._task, "/FO", "CSV", "/V", "/NH", check=False)
        if done.returncode:
            return "absent"
        return "running" if any(result in done.stdout for result in _TASK_IS_RUNNING) else "stopped"

    def remove(self) -> None:
        # Disabled first, or its trigger could start it again before it is deleted.
        _run("schtasks", "/Change", *self._task, "/DISABLE")
        self._end()
        _run("schtasks", "/Delete", *self._task, "/F")
        self.path.unlink(missing_ok=True)

    def _end(self) -> None:
        _run("schtasks", "/End", *self._task, check=False)


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


MANAGERS: dict[str, Callable[[Path], Manager]] = {
    "systemd": Systemd,
    "launchd": Launchd,
    "schtasks": TaskScheduler,
}
NATIVE = {"darwin": "launchd", "win32": "schtasks"}.get(sys.platform, "systemd")
