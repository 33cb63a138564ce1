"""Where the settings file and the data folder are.

Keep imports few: `statusline` loads this after every message.
"""

import os
from pathlib import Path

import platformdirs

PREFIX = "BUDDYLEDGER_"


def default_config() -> Path:
    return platformdirs.user_config_path("buddyledger", appauthor=False) / "config.toml"


def default_data_dir() -> str:
    return platformdirs.user_data_dir("buddyledger", appauthor=False)


def absolute(text: str, base: Path = Path()) -> str:
    return os.path.abspath(base / os.path.expanduser(text))
