"""The `service` command, against stand-ins for the three service managers."""

import contextlib
import os
import plistlib
import re
import shlex
import shutil
import socket
import subprocess
import sys
from unittest import mock
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from buddyledger.app.cli.commands import service as service_module
from buddyledger.app.service import files as service_files
from buddyledger.app.service import installing
from buddyledger.app.service.files import Launch, decode_argument, encode_argument
from buddyledger.model.errors import UserError
from support import samples
from support.product import Product, eventually, free_port
from support.restrictions import need

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")

AWKWARD = "我的 %h %TEMP% $HOME $(Arg0) ^25 'a' \"b\" <&> [c]*\\"
TASK = {"": "http://schemas.microsoft.com/windows/2004/02/mit/task"}
# It knows whether the service is registered and whether it runs, and writes down each call.
STAND_IN = """#!/bin/sh
echo "$*" >> "$HOME/calls"
[ -e "$HOME/broken" ] && { echo "Failed to connect" >&2; exit 1; }
read -r state < "$HOME/state"
case "$*" in
  *restart*|bootstrap*|/Run*) echo running > "$HOME/state";;
  */Create*) echo stopped > "$HOME/state";;
  *disable*|bootout*|/Delete*) echo absent > "$HOME/state";;
  *is-active*) [ "$state" = running ];;
  print*) [ "$state" != absent ] && echo "state = $state";;
  /Query*) [ "$state" = running ] && printf '"正在运行","%s"' "${RESULT:-267009}"
    [ "$state" != absent ];;
esac
"""


@pytest.fixture
def product(tmp_path):
    """Its PATH holds the stand-ins and nothing else, so no real manager can be reached."""
    product = Product(tmp_path)
    (tmp_path / "bin").mkdir()
    for name in ("systemctl", "launchctl", "schtasks"):
        samples.write(tmp_path / "bin" / name, STAND_IN.encode()).chmod(0o700)
    (product.home / "state").write_text("absent\n")
    product.env |= {"PATH": str(tmp_path / "bin"), "USERNAME": "dev-01", "USERDOMAIN": "R&D"}
    product.env |= {f"BUDDYLEDGER_{name}_PORT": str(free_port()) for name in ("HTTP", "GRPC")}
    return product


def service(product, action, manager="systemd"):
    """The exit code and the message. In this process, since a new one for each step is slow."""
    with mock.patch.dict(os.environ, product.env, clear=True), contextlib.chdir(product.root):
        try:
            done = CliRunner().invoke(
                service_module.command, [action, "--manager", manager], catch_exceptions=False
            )
        except UserError as error:
            return 1, str(error)
    return done.exit_code, done.output


def calls(product):
    path = product.home / "calls"
    return path.read_text().splitlines() if path.exists() else []


def verify_unit(folder, text):
    """Loads the unit offline. At the debug level it also prints what it made of it."""
    analyze = shutil.which("systemd-analyze")
    need(analyze, "systemd-analyze is not installed")
    unit = samples.write(folder / "units" / "buddyledger.service", text.encode())
    env = {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder), "LC_ALL": "C.UTF-8"}
    command = [analyze, "--user", "verify", unit]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    env["SYSTEMD_LOG_LEVEL"] = "debug"
    return subprocess.run(command, env=env, capture_output=True, text=True).stdout


def task_command(text):
    action = ElementTree.fromstring(text.encode("utf-16")).find("Actions/Exec", TASK)
    return action.findtext("Command", None, TASK), shlex.split(
        action.findtext("Arguments", "", TASK)
    )


@pytest.mark.parametrize(
    ("manager", "file", "expected"),
    [
        (
            "systemd",
            "home/.config/systemd/user/buddyledger.service",
            ["daemon-reload", "enable", "restart", "disable --now", "daemon-reload"],
        ),
        (
            "launchd",
            "home/Library/LaunchAgents/buddyledger.sidecar.plist",
            ["bootout gui/", "enable gui/", "bootstrap gui/", "bootout gui/"],
        ),
        (
            "schtasks",
            "data/service.xml",
            ["/Create /TN buddyledger-dev-01 /XML", "/End", "/Run", "/DISABLE", "/End", "/Delete"],
        ),
    ],
)
def test_install_status_and_uninstall(product, manager, file, expected, monkeypatch):
    monkeypatch.setattr(installing, "wait_until", lambda *_: True)
    assert service(product, "install", manager)[0] == 0
    written = (product.root / file).read_text("utf-16" if manager == "schtasks" else "utf-8")
    assert str(product.data) in written
    code, said = service(product, "status", manager)
    assert code == 0 and "is running" in said
    (product.home / "state").write_text("stopped\n")
    code, said = service(product, "status", manager)
    assert code == 1 and "not running" in said
    assert service(product, "uninstall", manager)[0] == 0
    assert service(product, "uninstall", manager) == (0, "The service is not installed.\n")
    assert not (product.root / file).exists() and product.config.exists()
    code, said = service(product, "status", manager)
    assert code == 1 and "not installed" in said
    changes = [
        c for c in calls(product) if not any(w in c for w in ("is-active", "print", "/Query"))
    ]
    assert len(changes) == len(expected)
    assert all(part in call for part, call in zip(expected, changes, strict=True))


@pytest.mark.parametrize(("result", "code"), [("-2147020576", 0), ("1", 1), ("267014", 1)])
def test_a_task_still_runs_after_its_trigger_has_fired_again(product, result, code):
    (product.home / "state").write_text("running\n")
    product.env["RESULT"] = result
    assert service(product, "status", "schtasks")[0] == code


def test_install_succeeds_only_once_this_stores_sidecar_answers(product, monkeypatch):
    monkeypatch.setattr(installing, "START_SECONDS", 0)
    code, said = service(product, "install")
    assert code == 1 and "has not answered" in said and "journalctl" in said
    with product.serving(http_port=int(product.env["BUDDYLEDGER_HTTP_PORT"])):
        code, said = service(product, "install")
        assert code == 0 and "the sidecar answers" in said
        (product.home / "state").write_text("stopped\n")
        assert "started by hand" in service(product, "install")[1]
        (product.home / "state").write_text("running\n")
        product.env["BUDDYLEDGER_DATA_DIR"] = str(product.root / "another")
        assert "has not answered" in service(product, "install")[1]


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_nothing_is_installed_on_a_busy_port(product, protocol):
    port = int(product.env[f"BUDDYLEDGER_{protocol.upper()}_PORT"])
    with socket.create_server(("127.0.0.1", port)):
        code, said = service(product, "install")
    assert code == 1 and "the port is in use" in said and f"--{protocol}-port" in said
    assert not list(product.home.rglob("*.service"))


def test_the_service_is_given_this_shells_settings_but_no_secret(product):
    product.configure('forward = "https://hub.invalid"\nforward_token = "bl_secret"')
    product.env |= {"BUDDYLEDGER_FORWARD_TOKEN": "bl_secret", "BUDDYLEDGER_USER": "dev-01"}
    product.env |= {"CODEBUDDY_CONFIG_DIR": "moved", "OTEL_SEMCONV": "agentlens", "API_KEY": "k"}
    flags = ["--http-port", 5318, "--workbuddy-roots", f"a{os.pathsep}b", "--data-dir", AWKWARD]
    text = product.run("service", "install", "--print", "--manager", "launchd", *flags)
    job, root = plistlib.loads(text.encode()), product.root
    assert job["EnvironmentVariables"] == {
        "BUDDYLEDGER_CONFIG": str(product.config),
        "BUDDYLEDGER_DATA_DIR": str(root / AWKWARD),
        "BUDDYLEDGER_WORKBUDDY_ROOTS": f"{root / 'a'}{os.pathsep}{root / 'b'}",
        "BUDDYLEDGER_HTTP_PORT": "5318",
        "BUDDYLEDGER_GRPC_PORT": product.env["BUDDYLEDGER_GRPC_PORT"],
        "BUDDYLEDGER_USER": "dev-01",
        "CODEBUDDY_CONFIG_DIR": str(root / "moved"),
    }
    assert job["ProgramArguments"][1:] == ["-P", "-m", "buddyledger", "serve"]
    assert job["KeepAlive"] == {"SuccessfulExit": False}
    assert job["StandardErrorPath"] == str(root / AWKWARD / "service.log")
    assert calls(product) == [] and not (root / AWKWARD).exists()
    assert not (product.home / "Library").exists()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"BUDDYLEDGER_FORWARD_TOKEN": "bl_secret"}, "Put forward_token in"),
        ({"BUDDYLEDGER_FORWARD": "https://dev:bl_secret@hub.invalid"}, "no credentials"),
        ({"BUDDYLEDGER_HOST": "0.0.0.0"}, "token create"),
        ({"CODEBUDDY_CONFIG_DIR": "a\nRestart=no"}, "line break"),
    ],
)
def test_what_would_leak_or_not_start_is_not_installed(product, variables, message):
    product.env |= variables
    code, said = service(product, "install")
    assert code == 1 and message in said and "bl_secret" not in said
    assert calls(product) == [] and not list(product.home.rglob("*.service"))


def test_a_manager_that_fails_or_is_missing_is_reported_and_nothing_stays_installed(product):
    (product.home / "broken").touch()
    assert "Failed to connect" in service(product, "install")[1]
    (product.root / "bin" / "systemctl").unlink()
    assert "not on this machine" in service(product, "install")[1]
    assert not list(product.home.rglob("*.service"))


def test_systemd_reads_the_unit_as_it_was_meant(tmp_path):
    python = tmp_path / f"a=b {AWKWARD}" / "python"
    samples.write(python, b'#!/bin/sh\nprintf %s "$0 $*"').chmod(0o700)
    unit = service_files.systemd_unit(Launch(str(python), {"BUDDYLEDGER_DATA_DIR": AWKWARD}))
    understood = verify_unit(tmp_path, unit)
    assert f"Environment: BUDDYLEDGER_DATA_DIR={AWKWARD}\n" in understood
    assert "Restart: on-failure" in understood
    # systemd 239 has neither Type=exec nor the colon that switches variables off.
    assert "Type=simple" in unit and "ExecStart=/" in unit
    (line,) = re.findall("Command Line: (.*)", understood)
    words = subprocess.check_output(["/bin/sh", "-c", f"printf '%s\\n' {line}"], env={}, text=True)
    assert "$" not in words.replace("$$", "")
    ran = subprocess.check_output(words.replace("$$", "$").splitlines(), env={}, text=True)
    assert ran == f"{python} -P -m buddyledger serve"


def test_the_task_has_no_window_no_time_limit_and_comes_back():
    launch = Launch("C:/Program Files/R&D/python.exe", {"BUDDYLEDGER_DATA_DIR": AWKWARD})
    text = service_files.scheduled_task(launch, "service.log", "R&D\\dev-01")
    task = ElementTree.fromstring(text.encode("utf-16"))
    for path, value in {
        "Actions/Exec/Command": '"C:/Program Files/R&D/pythonw.exe"',
        "Triggers/LogonTrigger/UserId": "R&D\\dev-01",
        "Triggers/TimeTrigger/Repetition/Interval": "PT1M",
        "Settings/MultipleInstancesPolicy": "IgnoreNew",
        "Settings/ExecutionTimeLimit": "PT0S",
        "Settings/StopIfGoingOnBatteries": "false",
    }.items():
        assert task.findtext(path, None, TASK) == value
    assert not set("%$") & set(task.findtext("Actions/Exec/Arguments", None, TASK))
    assert decode_argument(encode_argument(AWKWARD)) == AWKWARD


def test_the_tasks_command_serves_without_variables_or_a_console(product):
    folder, port = product.root / AWKWARD.rstrip("\\"), free_port()
    flags = ["--data-dir", folder, "--http-port", port, "--grpc-port", free_port()]
    task = product.run("service", "install", "--print", "--manager", "schtasks", *flags)
    _, arguments = task_command(task)
    # With these closed, Python's streams are None, as under pythonw.
    command = ["/bin/sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", sys.executable, *arguments]
    env = {"HOME": str(product.home), "PYTHONUTF8": "1"}
    log = folder / "service.log"
    with subprocess.Popen(command, env=env) as first:
        try:
            eventually(lambda: log.exists() and f"127.0.0.1:{port}" in log.read_text("utf-8"))
            assert subprocess.run(command, env=env, timeout=60).returncode == 1
        finally:
            first.terminate()
    assert first.returncode == 0
    assert "Error: A sidecar is already running" in log.read_text("utf-8")
