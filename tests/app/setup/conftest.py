import os

import pytest

from buddyledger.app.cli.commands import setup as command
from buddyledger.clients.claude_code import telemetry as claude_code
from buddyledger.clients.codex import telemetry as codex
from support.machine import Machine


@pytest.fixture
def machine(product, monkeypatch):
    """It has no variable, program or administrator's file of the real machine."""
    system = product.root / "system"
    variables = product.env | {"PATH": str(product.root / "bin"), "PYTEST_CURRENT_TEST": ""}
    for prefix in ("GEMINI_CLI", "QWEN_CODE"):
        variables[f"{prefix}_SYSTEM_SETTINGS_PATH"] = str(system / "settings.json")
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    for client in (claude_code, codex):
        monkeypatch.setattr(client, "MANAGED_FOLDER", system)
    monkeypatch.setattr(command, "current_shell", lambda: "zsh")
    machine = Machine(product.home)
    yield machine
    machine.stop_sidecar()
