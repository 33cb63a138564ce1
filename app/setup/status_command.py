"""The command that a client is given for its status line."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from buddyledger.app.config import locations, settings_file
from buddyledger.app.config.settings import Settings

# Starts this installation wherever it is. -P keeps the current folder's modules out.
WITHOUT_PATH = (sys.executable, "-P", "-m", "buddyledger")
_WORD = r"""(?:[^\s'"|&;<>]|'[^']*'|"[^"]*")+"""
_STATUS_COMMAND = re.compile(
    rf"({_WORD}) -P -m buddyledger statusline(?: --(?:config|data-dir) {_WORD})*"
)


def status_command(settings: Settings) -> str:
    """The command has whole paths: the client may lack this shell's PATH and variables."""
    words = [*WITHOUT_PATH, "statusline"]
    if Path(settings.config) != locations.default_config():
        words += ["--config", settings.config]
    # A folder that the file names is left to it, so that the line follows a change there.
    if settings.data_dir != _data_dir_without_flags(Path(settings.config)):
        words += ["--data-dir", settings.data_dir]
    return " ".join(map(quote_for_windows if os.name == "nt" else shlex.quote, words))


def is_status_command(command: object) -> bool:
    """Whether `status_command` gave this, here or in an installation that has moved since."""
    return _STATUS_COMMAND.fullmatch(str(command)) is not None


def lost_program(command: object) -> str | None:
    """The Python that such a command starts, if that no longer exists."""
    found = _STATUS_COMMAND.fullmatch(str(command))
    program = shlex.split(found[1])[0] if found else None
    return program if program and not shutil.which(program) else None


def quote_for_windows(word: str) -> str:
    """Quote a word so that Git Bash, PowerShell and cmd.exe all take it: a client may use any.

    PowerShell reads a line that starts with a quote as a string, so only the names inside a path
    are quoted. It and Git Bash expand $ and ` in double quotes, so those get single ones.
    """

    def quoted(part: re.Match[str]) -> str:
        if part[1]:
            return f"'{part[0]}'"
        return part[0] if re.fullmatch(r"[\w:.-]+", part[0]) else f'"{part[0]}"'

    return re.sub(r"([$`]+)|[^/$`]+", quoted, word.replace("\\", "/"))


def _data_dir_without_flags(config: Path) -> str:
    named = settings_file.read_file(config).get("data_dir") if config.exists() else None
    return locations.absolute(named, config.parent) if named else locations.default_data_dir()
