"""Which language the terminal speaks. It is chosen first, as help and errors need it too.

Keep imports few: `statusline` loads this after every message.
"""

import os
import sys
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from buddyledger.app.config import locations
from buddyledger.internal.i18n import CHINESE, ENGLISH

_WINDOWS_CHINESE = 0x04  # The low ten bits of a language id.


def chosen_language(arguments: Sequence[str]) -> str:
    """The `language` setting, or else the system's. Loading the settings names any mistake."""
    name = _given("language", arguments) or _in_file(_given("config", arguments))
    if name in ("", "auto"):
        name = _system_language()
    return CHINESE if name.lower().startswith("zh") else ENGLISH


def _given(setting: str, arguments: Sequence[str]) -> str:
    """The value of the setting's last flag, or else of its variable."""
    value = os.environ.get(locations.PREFIX + setting.upper(), "")
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        flag, equals, attached = argument.partition("=")
        if flag == f"--{setting}":
            value = attached if equals else following
    return value


def _in_file(config: str) -> str:
    path = locations.chosen_config({"config": config})
    with suppress(OSError, ValueError, RecursionError):
        text = path.read_text(encoding="utf-8-sig")
        if "language" in text:
            return str(tomllib.loads(text).get("language", ""))
    return ""


def _system_language() -> str:
    """The variables as gettext reads them. Without any, the language of Windows or macOS."""
    name = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    if name in ("C", "POSIX"):
        return ENGLISH
    return os.environ.get("LANGUAGE") or name or _desktop_language()


def _desktop_language() -> str:
    if sys.platform == "win32":
        import ctypes

        if ctypes.windll.kernel32.GetUserDefaultUILanguage() & 0x3FF == _WINDOWS_CHINESE:
            return CHINESE
    elif sys.platform == "darwin":
        import plistlib

        preferences = Path.home() / "Library/Preferences/.GlobalPreferences.plist"
        with suppress(OSError, ValueError, LookupError):
            return str(plistlib.loads(preferences.read_bytes())["AppleLanguages"][0])
    return ENGLISH
