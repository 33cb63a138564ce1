"""Finds the status line's figures: those kept current, fresh ones, or the last that were saved.

A client runs this after every message, so it imports neither the settings nor any client.
"""

import json
import os
import sys
import threading
import time
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from buddyledger.app.config import locations
from buddyledger.app.result_cache import files
from buddyledger.app.result_cache.files import Figures
from buddyledger.app.statusline.given import WINDOWS_PRODUCT, Given, keep_windows, read_given
from buddyledger.app.statusline.question import question_of
from buddyledger.app.statusline.text import handed_parts, status_line
from buddyledger.internal.i18n import N_, _, from_english
from buddyledger.internal.text import text
from buddyledger.reports.status_figures import Spent, StatusFigures
from buddyledger.store import layout

T = TypeVar("T")
_INPUT_SECONDS = 0.5
_REFRESH_SECONDS = 3
_REPLY_BYTES = 2**20
_NO_REPLY = N_("its figures cannot be worked out. See `buddyledger doctor`.")


def current_line(flags: dict[str, str], others: tuple[str, ...]) -> str:
    given = _within(_INPUT_SECONDS, read_given) or Given()
    config, has_timezone, folder = _locate(flags)
    question = question_of(config, has_timezone, flags, others)

    def saved() -> Figures | None:
        return files.load(folder / layout.LAST_STATUS, question) if folder else None

    figures = saved() if folder and files.is_held(folder / layout.STATUS_LOCK) else None
    # A variable may have moved the client's folder out of those that a sidecar follows.
    is_followed = figures is not None and (
        not (figures.get("is_kept") and given.transcript) or _root_product(given, figures)
    )
    if not is_followed:
        arguments = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        figures = _refreshed([question, *arguments, *others])
    if folder:
        keep_windows(given, folder)  # Only now, since the first refresh makes the folder.
    if figures is None and (last := saved()):
        figures = last | {"read_at": None}
    if figures and "error" in figures:
        return f"buddyledger: {text(from_english(figures['error']))}"
    if not figures:
        return " | ".join([*handed_parts(given), f"buddyledger: {_('still reading')}"])
    line = status_line(cast(StatusFigures, figures), given, _product(given, figures))
    return line + _lag(figures["read_at"], given.transcript)


def _product(given: Given, figures: Figures) -> str | None:
    """The client that runs this. Before a session's first call, its folder says which it is."""
    if session := figures["sessions"].get(given.session_id):
        return Spent(*session).product
    return _root_product(given, figures) or (WINDOWS_PRODUCT if given.windows else None)


def _root_product(given: Given, figures: Figures) -> str | None:
    roots: dict[str, str] = figures["roots"]
    with suppress(ValueError):
        for folder in Path(given.transcript or "").parents:
            if product := roots.get(os.path.normcase(os.path.realpath(folder))):
                return product
    return None


def _lag(read_at: float | None, transcript: str | None) -> str:
    """The line's ending, which says that the figures may be behind the files."""
    if read_at is None:
        return click.style(f" | {_('still reading')}", dim=True)
    with suppress(OSError, ValueError):
        if transcript and read_at < os.stat(transcript).st_mtime <= time.time():
            return click.style(" …", dim=True)
    return ""


def _locate(flags: dict[str, str]) -> tuple[str, bool, Path | None]:
    """The settings file, whether it names a time zone, and the data folder.

    If the file is broken there is no folder, and the refreshing process names the mistake.
    """
    path = locations.chosen_config(flags)
    data_dir = flags.get("data_dir") or os.environ.get(f"{locations.PREFIX}DATA_DIR")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        in_file = values.get("data_dir") or locations.default_data_dir()
        folder = locations.absolute(data_dir or locations.absolute(in_file, path.parent))
    except (OSError, ValueError, TypeError, RecursionError):
        return str(path), False, None
    return str(path), "timezone" in values, Path(folder)


def _refreshed(arguments: list[str]) -> Figures | None:
    """Fresh figures from a child process, which goes on if this one gives up or is ended."""
    import subprocess

    detached: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        detached = {"creationflags": flags}
    source, sink = os.pipe()
    subprocess.Popen(
        # With -P, no module is taken from the project that the client works in.
        [sys.executable, "-P", "-m", "buddyledger.app.cli.status_refresh", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=sink,
        stderr=subprocess.DEVNULL,
        **detached,
    )
    os.close(sink)

    def read_reply() -> Figures | None:
        reply = b""
        while not reply.endswith(b"\n"):
            if not (more := os.read(source, _REPLY_BYTES)):
                return {"error": _NO_REPLY}
            reply += more
        figures: Figures | None = json.loads(reply)
        return figures

    return _within(_REFRESH_SECONDS, read_reply)


def _within(seconds: float, read: Callable[[], T]) -> T | None:
    """What `read` returns in time. It runs in a thread: Windows has no timeout for a pipe."""
    results: list[T] = []

    def run() -> None:
        with suppress(OSError, ValueError):
            results.append(read())

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    return results[0] if results else None
