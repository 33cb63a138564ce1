"""Where the settings file and the data folder are.

Keep imports few: `statusline` loads this after every message.
"""

import os
from collections.abc import Mapping
from pathlib import Path

import platformdirs

PREFIX = "BUDDYLEDGER_"


def default_config() -> Path:
    return platformdirs.user_config_path("buddyledger", appauthor=False) / "config.toml"


def default_data_dir() -> str:
    return platformdirs.user_data_dir("buddyledger", appauthor=False)


def absolute(text: str, base: Path = Path()) -> str:
    return os.path.abspath(base / os.path.expanduser(text))


def chosen_config(flags: Mapping[str, str]) -> Path:
    """The settings file, without reading it."""
    chosen = flags.get("config") or os.environ.get(f"{PREFIX}CONFIG")
    return Path(absolute(chosen)) if chosen else default_config()
