"""Shell code that sets variables: for some commands only, or for the whole shell.

Every line is a whole statement, because PowerShell evaluates a pipe line by line.
"""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import shellingham

from buddyledger.sdk.client import Variables


class Shell(NamedTuple):
    assign: Callable[[str, str], str]
    unset: str
    wrap: Callable[[Sequence[str], Variables], Iterator[str]]


def current_shell() -> str:
    """The shell that started this command. $SHELL names the login shell, which may be another."""
    try:
        name: str = shellingham.detect_shell()[0]
    except shellingham.ShellDetectionFailure:
        name = os.path.basename(os.environ.get("SHELL", ""))
    name = {"pwsh": "powershell", "dash": "sh", "ash": "sh"}.get(name, name)
    return name if name in SHELLS else "powershell" if os.name == "nt" else "bash"


def _env(variables: Variables) -> str:
    """`env` runs a program, never a function, and leaves the shell's own variables alone."""
    unset = [word for name, value in variables.items() if value is None for word in ("-u", name)]
    assigned = [f"{name}={value}" for name, value in variables.items() if value is not None]
    return shlex.join(["command", "env", *unset, *assigned])


def _wrap_bash(commands: Sequence[str], variables: Variables) -> Iterator[str]:
    # With `NAME()`, an alias of that name would be expanded into a syntax error.
    for name in commands:
        yield f'function {name} {{ {_env(variables)} {name} "$@"; }};'


def _wrap_sh(commands: Sequence[str], variables: Variables) -> Iterator[str]:
    for name in commands:
        if re.fullmatch(r"\w+", name):
            yield f'{name}() {{ {_env(variables)} {name} "$@"; }};'
        else:  # POSIX has no function of such a name.
            yield f"alias {name}={shlex.quote(f'{_env(variables)} {name}')};"


def _wrap_fish(commands: Sequence[str], variables: Variables) -> Iterator[str]:
    for name in commands:
        yield f"function {name}; {_env(variables)} {name} $argv; end;"


def _wrap_powershell(commands: Sequence[str], variables: Variables) -> Iterator[str]:
    # Variables belong to the whole process there, so they are put back, also after Ctrl+C.
    wanted = "; ".join(
        f"{name} = {'$null' if value is None else _powershell_text(value)}"
        for name, value in variables.items()
    )
    body = (
        "$program = Get-Command $MyInvocation.MyCommand.Name -ErrorAction Stop"
        " -CommandType Application, ExternalScript | Select-Object -First 1",
        f"$wanted = @{{ {wanted} }}",
        "$before = @{}",
        "$wanted.Keys | ForEach-Object { $before[$_] = [Environment]::GetEnvironmentVariable($_) }",
        'try { $wanted.Keys | ForEach-Object { Set-Item "env:$_" $wanted[$_] }',
        "if ($MyInvocation.ExpectingInput) { $input | & $program @args } else { & $program @args }"
        ' } finally { $before.Keys | ForEach-Object { Set-Item "env:$_" $before[$_] } }',
    )
    names = ", ".join(map(_powershell_text, commands))
    yield f'{names} | ForEach-Object {{ Set-Item "function:global:$_" {{ {"; ".join(body)} }} }}'


def _powershell_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _export(name: str, value: str) -> str:
    return f"export {name}={shlex.quote(value)}"


SHELLS = {
    "bash": Shell(_export, "unset {}", _wrap_bash),
    "zsh": Shell(_export, "unset {}", _wrap_bash),
    "sh": Shell(_export, "unset {}", _wrap_sh),
    "fish": Shell(lambda n, value: f"set -gx {n} {shlex.quote(value)};", "set -e {};", _wrap_fish),
    "powershell": Shell(
        lambda n, value: f"$env:{n} = {_powershell_text(value)}",
        "$env:{} = $null",
        _wrap_powershell,
    ),
}


def profile_of(shell: str, command: Sequence[str]) -> tuple[str, str]:
    """The shell's profile, and the line there that runs the command's output."""
    if shell == "powershell":
        words = [w if re.fullmatch(r"[\w-]+", w) else _powershell_text(w) for w in command]
        call = "" if words[0] == command[0] else "& "
        return "$PROFILE", f"{call}{' '.join(words)} | Invoke-Expression"
    if shell == "fish":
        return "~/.config/fish/config.fish", f"{shlex.join(command)} | source"
    # The terminals of macOS start login shells, in which bash does not read ~/.bashrc.
    bash = "~/.bash_profile" if sys.platform == "darwin" else "~/.bashrc"
    profile = {"bash": bash, "zsh": "~/.zshrc", "sh": "~/.profile"}[shell]
    return profile, f'eval "$({shlex.join(command)})"'
