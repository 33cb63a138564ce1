"""What each service manager is told, in its own quoting. Nothing here touches the machine."""

import plistlib
import re
import subprocess
from pathlib import PurePath
from typing import NamedTuple
from xml.sax.saxutils import escape

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError

LABEL = "buddyledger.sidecar"
STOP_SECONDS = 45  # Both listeners drain, and then the forwarder.
# -P keeps a folder named buddyledger in the working directory from being imported instead.
_MODULE = ("-P", "-m", "buddyledger")


class Launch(NamedTuple):
    python: str
    variables: dict[str, str]  # Never a secret.


def systemd_unit(launch: Launch) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("%", "%%") + '"'

    variables = "\n".join(f"Environment={quoted(f'{n}={v}')}" for n, v in launch.variables.items())
    # systemd refuses a program whose path has a quote or a backslash, so Python is an argument.
    words = ("-c", 'exec "$0" "$@"', launch.python, *_MODULE, "serve")
    arguments = " ".join(quoted(word).replace("$", "$$") for word in words)
    # Nothing here is newer than systemd 239, which RHEL 8 has.
    return f"""[Unit]
Description=buddyledger sidecar
StartLimitIntervalSec=0

[Service]
Type=simple
ExecStart=/bin/sh {arguments}
SyslogIdentifier=buddyledger
{variables}
Restart=on-failure
RestartSec=5
TimeoutStopSec={STOP_SECONDS}
NoNewPrivileges=yes

[Install]
WantedBy=default.target
"""


def launchd_plist(launch: Launch, log: str) -> str:
    job = {
        "Label": LABEL,
        "ProgramArguments": [launch.python, *_MODULE, "serve"],
        "EnvironmentVariables": launch.variables,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": STOP_SECONDS,
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    return plistlib.dumps(job, sort_keys=False).decode()


def scheduled_task(launch: Launch, log: str, account: str) -> str:
    """The task's XML. It starts `service run`, which sets the variables and opens the log."""
    windowless = str(PurePath(launch.python).with_name("pythonw.exe"))
    if re.search(r"%[^%\\/]+%", windowless):
        raise UserError(
            _("Task Scheduler would read a variable in {path}. Install elsewhere.").format(
                path=windowless
            )
        )
    values = [log, *(f"{name}={value}" for name, value in launch.variables.items())]
    arguments = subprocess.list2cmdline([*_MODULE, "service", "run", *map(encode_argument, values)])
    # RestartOnFailure covers only a failure to start. After a crash it is the trigger that fires
    # every minute, and is ignored while the sidecar runs, that brings it back.
    return f"""<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo>
    <Description>buddyledger sidecar</Description>
  </RegistrationInfo>
  <Triggers>
    <LogonTrigger>
      <UserId>{escape(account)}</UserId>
    </LogonTrigger>
    <TimeTrigger>
      <Repetition>
        <Interval>PT1M</Interval>
      </Repetition>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="User">
      <UserId>{escape(account)}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
    <RestartOnFailure>
      <Interval>PT1M</Interval>
      <Count>3</Count>
    </RestartOnFailure>
  </Settings>
  <Actions Context="User">
    <Exec>
      <Command>"{escape(windowless)}"</Command>
      <Arguments>{escape(arguments)}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


def encode_argument(argument: str) -> str:
    """Write %, $ and ^ as a caret and two hex digits.

    Task Scheduler expands %NAME% and $(NAME), and has no escape for either.
    """
    return re.sub(r"[%$^]", lambda found: f"^{ord(found[0]):02X}", argument)


def decode_argument(argument: str) -> str:
    return re.sub(r"\^([0-9A-F]{2})", lambda found: chr(int(found[1], 16)), argument)
