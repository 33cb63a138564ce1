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
from buddyledger.app.statusline.question import question_of
from buddyledger.app.statusline.text import status_line
from buddyledger.internal.text import text
from buddyledger.reports.status_figures import StatusFigures
from buddyledger.store import layout

T = TypeVar("T")
_INPUT_SECONDS = 0.5
_REFRESH_SECONDS = 3
_MAX_INPUT = 2**20


def current_line(flags: dict[str, str], others: tuple[str, ...]) -> str:
    given = _within(_INPUT_SECONDS, _read_input) or {}
    session_id, transcript = given.get("session_id"), given.get("transcript_path")
    config, has_timezone, folder = _locate(flags)
    question = question_of(config, has_timezone, flags, others)

    def saved() -> Figures | None:
        return files.load(folder / layout.LAST_STATUS, question) if folder else None

    figures = saved() if folder and files.is_held(folder / layout.STATUS_LOCK) else None
    if figures is None or _is_unfollowed(transcript, figures.get("roots")):
        arguments = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        figures = _refreshed([question, *arguments, *others])
    if figures is None and (last := saved()):
        figures = last | {"read_at": None}
    if not figures:
        return "buddyledger: still reading"
    if "error" in figures:
        return f"buddyledger: {text(figures['error'])}"
    line = status_line(cast(StatusFigures, figures), session_id)
    return line + _lag(figures["read_at"], transcript)


def _is_unfollowed(transcript: str | None, roots: list[str] | None) -> bool:
    """Whether the transcript is in none of the sidecar's roots, as when a variable has moved it."""
    if transcript and roots is not None:
        with suppress(ValueError):
            folders = map(os.path.realpath, reversed(Path(transcript).parents))
            return not any(os.path.normcase(folder) in roots for folder in folders)
    return False


def _lag(read_at: float | None, transcript: str | None) -> str:
    """The line's ending, which says that the figures may be behind the files."""
    if read_at is None:
        return click.style(" | still reading", dim=True)
    with suppress(OSError, ValueError):
        if transcript and read_at < os.stat(transcript).st_mtime <= time.time():
            return click.style(" …", dim=True)
    return ""


def _read_input() -> dict[str, str]:
    """The strings in the client's JSON object. The client may never close standard input."""
    received = b""
    while not os.isatty(0) and len(received) < _MAX_INPUT and (more := os.read(0, _MAX_INPUT)):
        received += more
        with suppress(ValueError, RecursionError):
            if isinstance(given := json.loads(received.decode("utf-8-sig", "replace")), dict):
                return {name: value for name, value in given.items() if isinstance(value, str)}
    return {}


def _locate(flags: dict[str, str]) -> tuple[str, bool, Path | None]:
    """The settings file, whether it names a time zone, and the data folder.

    If the file is broken there is no folder, and the refreshing process names the mistake.
    """
    config, data_dir = (
        flags.get(name) or os.environ.get(locations.PREFIX + name.upper())
        for name in ("config", "data_dir")
    )
    path = Path(locations.absolute(config)) if config else locations.default_config()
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
            if not (more := os.read(source, _MAX_INPUT)):
                return {"error": "its figures cannot be worked out. See `buddyledger doctor`."}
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
