"""`env` in real shells, with a script in the client's place."""

import os
import shutil
import subprocess

import pytest

from buddyledger.app.setup.shells import profile_of
from buddyledger.app.setup.status_command import WITHOUT_PATH
from buddyledger.clients.codebuddy.telemetry import SHELL_TELEMETRY
from support.grafana import tool
from support.product import COMMAND
from support.restrictions import need

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the client's stand-in is a shell script")

LOCAL, HUB = "http://[::1]:5000", "https://localhost.example.com"
STAND_IN = """#!/bin/sh
printf '%s|' "${0##*/}" "${CODEBUDDY_CODE_ENABLE_TELEMETRY--}" "${OTEL_EXPORTER_OTLP_ENDPOINT--}" \\
  "${OTEL_SEMCONV--}" "${OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT--}" \\
  "${OTEL_EXPORTER_OTLP_TRACES_ENDPOINT--}" "$@" "$(cat)"
echo
exit 3
"""
POSIX = 'eval "$(buddyledger env {})"', "$?"
SHELLS = {
    "bash": (["--norc", "-O", "expand_aliases"], *POSIX),
    "zsh": (["-f"], *POSIX),
    "dash": ([], *POSIX),
    "fish": (["--no-config"], "buddyledger env {} | source", "$status"),
    "pwsh": (["-NoProfile", "-File"], "buddyledger env {} | Invoke-Expression", "$LASTEXITCODE"),
}
NAMES = {"dash": "sh", "pwsh": "powershell"}


@pytest.mark.parametrize("shell", SHELLS)
def test_only_the_clients_commands_get_the_variables_unless_plain_is_asked_for(product, shell):
    program = tool("PWSH") if shell == "pwsh" else shutil.which(shell)
    need(program, f"{shell} is not installed")
    flags, evaluate, status = SHELLS[shell]
    folder, names = product.root / "my bin", SHELL_TELEMETRY.commands
    folder.mkdir()
    for name in (*names, "other"):
        (folder / name).write_text(STAND_IN)
        (folder / name).chmod(0o700)
    script = product.root / "script.ps1"
    lines = [
        *(["alias cbc='FROM_ALIAS=1 cbc'"] if shell in ("bash", "zsh") else []),
        evaluate.format(f"--endpoint '{LOCAL}/v1/traces'"),
        *names,
        "echo piped | codebuddy -p 'two $words' ''",
        f"echo {status}",
        "other",
        # As `setup` gives it where the command is not on PATH.
        profile_of(NAMES.get(shell, shell), [*WITHOUT_PATH, "env", "--endpoint", HUB])[1],
        "codebuddy",
        evaluate.format(f"--plain --endpoint '{LOCAL}'"),
        "other",
    ]
    script.write_text("\n".join(lines) + "\n")
    env = product.env | {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "mine", "OTEL_SEMCONV": "own"}
    env |= {"PATH": os.pathsep.join([str(folder), os.path.dirname(COMMAND), "/usr/bin", "/bin"])}
    env |= {"SHELL": "/bin/fish" if shell == "bash" else "/bin/bash"}
    env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    done = subprocess.run(
        [program, *flags, script], env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    pointed = f"1|{LOCAL}|-|64|-"
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        *(f"{name}|{pointed}||" for name in names),
        f"codebuddy|{pointed}|-p|two $words||piped|",
        "3",
        "other|-|-|own|-|mine||",
        f"codebuddy|1|{HUB}|-|64|-||",
        f"other|{pointed}||",
    ]


def test_a_port_on_the_command_line_is_taken_at_its_word(product):
    assert "=http://127.0.0.1:5000 " in product.run("env", "--shell", "bash", "--http-port", 5000)


def test_agentlens_is_an_option_that_says_what_it_sends(product):
    env = "env", "--shell", "bash", "--plain", "--endpoint"
    assert "unset OTEL_SEMCONV" in product.run(*env, LOCAL)
    done = product.attempt(*env, LOCAL, "--agentlens")
    assert "OTEL_SEMCONV=agentlens" in done.stdout and "LENGTH_LIMIT=64" in done.stdout
    assert "every prompt and reply" in done.stderr and "vendor" in done.stderr
    assert "clear text" in product.refusal(*env, "http://hub.invalid", "--agentlens")
