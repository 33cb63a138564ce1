"""The command that a client is given for its status line."""

import os
import re
import shlex
import sys
from pathlib import Path

from buddyledger.app.config import locations, settings_file
from buddyledger.app.config.settings import Settings

# Starts this installation wherever it is. -P keeps the current folder's modules out.
WITHOUT_PATH = (sys.executable, "-P", "-m", "buddyledger")


def status_command(settings: Settings) -> str:
    """With whole paths, because the client may start without this shell's PATH and variables."""
    words = [*WITHOUT_PATH, "statusline"]
    if Path(settings.config) != locations.default_config():
        words += ["--config", settings.config]
    # A folder that the file names is left to it, so that the line follows a change there.
    if settings.data_dir != _data_dir_without_flags(Path(settings.config)):
        words += ["--data-dir", settings.data_dir]
    if os.name != "nt":
        return shlex.join(words)
    # Git Bash and cmd.exe both take forward slashes and double quotes.
    words = [word.replace("\\", "/") for word in words]
    return " ".join(word if re.fullmatch(r"[\w/:.-]+", word) else f'"{word}"' for word in words)


def _data_dir_without_flags(config: Path) -> str:
    named = settings_file.read_file(config).get("data_dir") if config.exists() else None
    return locations.absolute(named, config.parent) if named else locations.default_data_dir()
