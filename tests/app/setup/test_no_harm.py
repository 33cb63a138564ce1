"""`setup` leaves no client worse off: not without a sidecar, under a company, or after a move."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from buddyledger.app.config.loading import load
from buddyledger.app.setup.status_command import (
    is_status_command,
    quote_for_windows,
    status_command,
)
from support import samples, systemd
from support.grafana import tool
from support.machine import FILES, THEIRS, Listener
from support.product import free_port

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits and shell scripts")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is for systemd")


@pytest.fixture
def stopped(machine, monkeypatch):
    machine.stop_sidecar()
    for name in ("HTTP", "GRPC"):
        monkeypatch.setenv(f"BUDDYLEDGER_{name}_PORT", str(free_port()))
    return machine


def test_without_a_sidecar_only_the_status_line_is_offered(stopped):
    for client in FILES:
        stopped.file(client, "")
    output = stopped.setup(answers="n\ny\n")
    assert "Install the service?" in output and "No telemetry is switched on" in output
    assert stopped.values("claude-code").keys() == {"statusLine"}
    assert not any(stopped.values(client) for client in FILES if client != "claude-code")
    stopped.setup("gemini", answers="n\n", code=1)
    assert "+ telemetry.enabled" in stopped.setup("--print")


def test_the_offer_of_a_service_says_what_it_would_forward(stopped, monkeypatch):
    assert "the sidecar sends to" not in stopped.setup("gemini", answers="n\n", code=1)
    monkeypatch.setenv("BUDDYLEDGER_FORWARD", hub := f"http://127.0.0.1:{free_port()}")
    output = stopped.setup("gemini", answers="n\n", code=1)
    assert output.index(hub) < output.index("Install the service?")


@linux_only
def test_no_client_is_pointed_at_a_service_that_cannot_start(stopped, monkeypatch):
    assert "systemctl is not on this machine" in stopped.setup("--yes", "gemini", code=1)
    with Listener() as stranger:
        monkeypatch.setenv("BUDDYLEDGER_HTTP_PORT", str(stranger.server_port))
        assert "the port is in use" in stopped.setup("--yes", "gemini", code=1)
    assert not stopped.file("gemini-cli").exists()


@pytest.mark.parametrize(("status", "cause"), [(401, "have no token"), (404, "does not take")])
def test_no_client_is_pointed_at_an_address_that_refuses_it(machine, status, cause):
    machine.listener.status = status
    assert cause in machine.setup("--yes", "gemini", code=1)
    assert cause in machine.setup("--yes", "gemini", "--endpoint", machine.url, code=1)
    machine.stop_sidecar()
    assert "No sidecar answers" in machine.setup("-y", "gemini", "--endpoint", machine.url, code=1)
    assert not machine.file("gemini-cli").exists()


@linux_only
def test_setup_installs_the_service_and_uninstalling_offers_to_undo_it(stopped, product):
    settings = stopped.file("gemini-cli", "{}")
    with systemd.stand_in(product.root / "bin", product.home):
        output = stopped.setup(answers="y\ny\n")
        url = stopped.values("gemini-cli")["telemetry"]["otlpEndpoint"]
        assert output.index(f"It answers at {url}") < output.index("Gemini CLI")
        assert "not run by the service" not in output
        unit = product.home / ".config/systemd/user/buddyledger.service"
        assert "setup --undo" in stopped.run("service", "uninstall")  # As from a script.
        assert url in settings.read_text() and not unit.exists()
        assert f"It was pointed at {url} earlier" in stopped.setup(answers="n\n")
        unit.touch()
        assert "Undone" in stopped.run("service", "uninstall", answers="y\n")
    assert settings.read_text() == "{}"


ELSEWHERE = {"telemetry": {"enabled": True, "otlpEndpoint": THEIRS}}
METRICS = {"OTEL_METRICS_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": THEIRS}
MANAGED = "system/managed-settings.json"


def administer(product, files):
    for name, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        samples.write(product.root / name, text.encode())


@pytest.mark.parametrize(
    ("client", "files"),
    [
        ("gemini-cli", {"system/system-defaults.json": ELSEWHERE}),
        ("gemini-cli", {"system/system-defaults.json": {"telemetry": {"target": "gcp"}}}),
        ("gemini-cli", {"system/settings.json": {"telemetry": {"otlpEndpoint": THEIRS}}}),
        ("qwen-code", {"system/system-defaults.json": ELSEWHERE}),
        ("qwen-code", {"system/settings.json": {"telemetry": {"otlpLogsEndpoint": THEIRS}}}),
        ("claude-code", {MANAGED: {"env": {"OTEL_EXPORTER_OTLP_ENDPOINT": THEIRS}}}),
        ("claude-code", {MANAGED: {"env": METRICS}}),
        (
            "claude-code",
            {
                MANAGED: {"env": {"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": THEIRS}},
                "system/managed-settings.d/10-a.json": {"env": {"OTEL_METRICS_EXPORTER": "otlp"}},
            },
        ),
        ("claude-code", {"system/managed-settings.d/10-a.json": {"env": METRICS}}),
        ("claude-code", {"home/.claude/remote-settings.json": {"env": METRICS}}),
        ("codex", {"system/config.toml": f"otel.exporter.otlp-http.endpoint = '{THEIRS}'"}),
    ],
)
def test_a_companys_exporter_is_neither_replaced_nor_started(machine, product, client, files):
    administer(product, files)
    output = machine.setup("--yes", client, code=1)
    assert "administrator" in output and "Collector" in output and "hunter2" not in output
    assert not machine.file(client).exists() or machine.values(client).keys() == {"statusLine"}


@pytest.mark.parametrize(
    ("client", "files", "cause"),
    [
        ("gemini-cli", {"system/settings.json": {"telemetry": {"logPrompts": True}}}, "logPrompts"),
        ("gemini-cli", {"system/system-defaults.json": "{"}, "not valid JSON"),
        ("claude-code", {MANAGED: {"env": {"OTEL_LOG_TOOL_DETAILS": "1"}}}, "TOOL_DETAILS"),
        ("claude-code", {MANAGED: {"env": {"CLAUDE_CODE_ENABLE_TELEMETRY": "0"}}}, "override"),
        ("codex", {"system/managed_config.toml": "otel.log_user_prompt = true"}, "log_user_prompt"),
    ],
)
def test_a_companys_file_that_would_override_is_named(machine, product, client, files, cause):
    administer(product, files)
    assert cause in machine.setup("--yes", client, code=1)
    assert not machine.file(client).exists() or machine.values(client).keys() == {"statusLine"}


def test_a_companys_file_that_does_not_conflict_is_no_obstacle(machine, product):
    own_metrics = METRICS | {"CLAUDE_CODE_ENABLE_TELEMETRY": 1, "OTEL_LOG_USER_PROMPTS": "false"}
    defaults = {"telemetry": {"enabled": False, "logPrompts": True}}
    administer(product, {MANAGED: {"env": own_metrics}, "system/system-defaults.json": defaults})
    machine.setup("--yes", *FILES)
    assert all(machine.url in machine.file(client).read_text() for client in FILES)


def test_the_variable_that_moves_the_system_defaults_is_heeded(machine, product, monkeypatch):
    administer(product, {"moved.json": ELSEWHERE})
    monkeypatch.setenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", str(product.root / "moved.json"))
    assert "moved.json" in machine.setup("--yes", "gemini", code=1)


def test_common_folders_and_the_solver_cbc_are_not_codebuddy(machine, product):
    for folder in (".config/Code", ".local/share", "AppData/Roaming"):
        (machine.home / folder).mkdir(parents=True)
    samples.write(product.root / "bin" / "cbc", b"").chmod(0o755)
    assert "No coding agent" in machine.setup("--yes")


@posix_only
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_failed_write_leaves_the_file_as_it_was_and_no_copy(machine, is_linked):
    import resource

    saved = json.dumps({"key": "sk-" + "x" * 8150})
    path = machine.file("gemini-cli", saved)
    if is_linked:
        os.link(path, machine.home / "dotfiles.json")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8192, limits[1]))
    try:
        output = machine.setup("--yes", code=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in output
    assert list(path.parent.iterdir()) == [path] and path.read_text() == saved


def test_a_hard_link_is_kept(machine):
    path, other = machine.file("gemini-cli", '{"a": 1}'), machine.home / "dotfiles.json"
    os.link(path, other)
    machine.setup("--yes", "gemini", "codex")
    assert machine.url in other.read_text()
    os.link(machine.file("codex"), machine.home / "dotfiles.toml")
    machine.setup("--undo", "--yes")
    assert path.samefile(other) and other.read_text() == '{"a": 1}'
    assert (machine.home / "dotfiles.toml").read_text() == ""


def test_its_own_status_line_follows_a_moved_environment(machine, monkeypatch):
    with monkeypatch.context() as earlier:
        program = ("/old place/python", "-P", "-m", "buddyledger")
        earlier.setattr("buddyledger.app.setup.status_command.WITHOUT_PATH", program)
        machine.setup("--yes", "claude")
    assert "has a status line already" not in machine.setup("--yes")
    assert machine.values("claude-code")["statusLine"]["command"] == status_command(load({}))
    machine.setup("--undo", "--yes")
    assert not machine.file("claude-code").exists()

    line = {"type": "command", "command": '"C:/a b/py.exe" -P -m buddyledger statusline'}
    machine.file("claude-code", json.dumps({"statusLine": line | {"padding": 1}}))
    machine.setup("--yes")
    current = {"command": status_command(load({})), "padding": 1}
    assert machine.values("claude-code")["statusLine"] == line | current


@pytest.mark.parametrize("around", ["mine | {}", "{} | cut -c-40", "A=1 {}", "{} --user me"])
def test_a_status_line_that_the_user_built_around_it_is_theirs(machine, around):
    assert not is_status_command(around.format(status_command(load({}))))


@posix_only
@pytest.mark.parametrize("shell", ["bash", pytest.param("pwsh", marks=pytest.mark.slow)])
def test_windows_quoting_works_in_both_shells_that_claude_code_uses(tmp_path, shell):
    folder = tmp_path / "O'Neil (R&D) $x `y" / "我的 env"
    samples.write(folder / "python", b'#!/bin/sh\nprintf "%s|" "$@" "$(cat)"').chmod(0o700)
    words = [str(folder / "python"), "-P", "-m", "buddyledger", "statusline", "--config"]
    command = " ".join(map(quote_for_windows, [*words, r"C:\Users\A B\c.toml"]))
    assert is_status_command(command)
    program = [tool("PWSH"), "-NoProfile"] if shell == "pwsh" else [shutil.which(shell)]
    env = {"HOME": str(tmp_path), "PATH": os.defpath, "POWERSHELL_TELEMETRY_OPTOUT": "1"}
    env["POWERSHELL_UPDATECHECK"] = "Off"
    output = subprocess.check_output([*program, "-c", command], env=env, input=b"{}")
    assert output.decode().strip() == "|".join([*words[1:], "C:/Users/A B/c.toml", "{}", ""])


def test_undo_works_from_a_restored_backup(machine, product):
    saved = '{"telemetry": {"enabled": false}}'
    path = machine.file("gemini-cli", saved)
    machine.setup("--yes")
    machine.stop_sidecar()
    machine.run("scan")
    machine.run("backup", str(product.root / "backup"))
    machine.setup("--undo", "--yes", "--data-dir", str(product.root / "backup"))
    assert path.read_text() == saved


@pytest.mark.parametrize("is_journal_lost", [True, False])
def test_undo_works_from_a_backup_that_is_older_than_the_changes(machine, product, is_journal_lost):
    saved = {client: "a = 1\n" if client == "codex" else '{"a": 1}' for client in FILES}
    for client, text in saved.items():
        machine.file(client, text)
    machine.setup("--yes")
    journal = product.data / "setup.json"
    earlier = journal.read_bytes()
    machine.move_sidecar()
    machine.setup("--yes")
    journal.unlink() if is_journal_lost else journal.write_bytes(earlier)
    assert "stays" not in machine.setup("--undo", "--yes")
    assert [machine.values(client) for client in FILES] == [{"a": 1}] * len(FILES)


def test_undo_keeps_what_the_user_had_before(machine):
    own = '{"telemetry": {"logPrompts": false}}'
    path = machine.file("gemini-cli", own)
    machine.setup("--yes")
    for _ in range(2):
        machine.setup("--undo", "--yes")
        assert path.read_text() == own
