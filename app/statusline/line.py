"""Finds the status line's figures: the sidecar's, fresh ones, or the last that were saved.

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
from typing import Any, TypeVar

import click

from buddyledger.app.config import locations
from buddyledger.app.result_cache import files
from buddyledger.app.result_cache.files import Figures
from buddyledger.app.statusline.text import status_line
from buddyledger.internal.text import text
from buddyledger.store import layout

T = TypeVar("T")
_INPUT_SECONDS = 0.5
_REFRESH_SECONDS = 3
_MAX_INPUT = 2**20


def current_line(flags: dict[str, str], others: tuple[str, ...]) -> str:
    given = _within(_INPUT_SECONDS, _read_input) or {}
    session_id, transcript = given.get("session_id"), given.get("transcript_path")
    config, folder = _locate(flags)
    is_plain = not others and flags.keys() <= {"config", "data_dir"}
    figures = _sidecars(folder, config) if folder and is_plain else None
    if figures is None and not (folder and files.is_held(folder / layout.STATUS_SCANNING_LOCK)):
        arguments = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        figures = _refreshed([*arguments, *others])
    if figures is None:
        saved = _saved(folder / layout.LAST_STATUS) if folder else None
        figures = saved and saved | {"read_at": None}
    if not figures:
        return "buddyledger: still reading"
    if "error" in figures:
        return f"buddyledger: {text(figures['error'])}"
    return status_line(figures, session_id) + _lag(figures["read_at"], transcript)


def _lag(read_at: float | None, transcript: str | None) -> str:
    if read_at is None:
        return click.style(" | still reading", dim=True)
    with suppress(OSError, ValueError):
        if transcript and read_at < os.stat(transcript).st_mtime <= time.time():
            return click.style(" …", dim=True)
    return ""


def _read_input() -> dict[str, str]:
    """The texts in the client's JSON. It does not wait for the end, which may never come."""
    received = b""
    while not os.isatty(0) and len(received) < _MAX_INPUT and (more := os.read(0, _MAX_INPUT)):
        received += more
        with suppress(ValueError, RecursionError):
            if isinstance(given := json.loads(received.decode("utf-8-sig", "replace")), dict):
                return {name: value for name, value in given.items() if isinstance(value, str)}
    return {}


def _locate(flags: dict[str, str]) -> tuple[str, Path | None]:
    """The settings file and the data folder. It is for the settings to say what is wrong."""
    config, data_dir = (
        flags.get(name) or os.environ.get(locations.PREFIX + name.upper())
        for name in ("config", "data_dir")
    )
    path = Path(locations.absolute(config)) if config else locations.default_config()
    if data_dir:
        return str(path), Path(locations.absolute(data_dir))
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        data_dir = values.get("data_dir") or locations.default_data_dir()
        return str(path), Path(locations.absolute(data_dir, path.parent))
    except (OSError, ValueError, TypeError, RecursionError):
        return str(path), None


def _saved(path: Path) -> Figures | None:
    saved = files.read(path)
    return saved[1] if saved and time.time() < saved[1].get("valid_until", 0) else None


def _sidecars(folder: Path, config: str) -> Figures | None:
    figures = _saved(folder / layout.LAST_SIDECAR_STATUS)
    if not (
        figures
        and files.is_held(folder / layout.STATUS_KEEPING_LOCK)
        and figures["config"] == config
    ):
        return None
    variables = figures["variables"].items()
    return figures if all(os.environ.get(name) in (None, "", v) for name, v in variables) else None


def _refreshed(arguments: list[str]) -> Figures | None:
    """From a process of its own, which goes on when this one gives up or the client ends it."""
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
    """In a thread, because Windows cannot wait for a pipe with a time limit."""
    results: list[T] = []

    def run() -> None:
        with suppress(OSError, ValueError):
            results.append(read())

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    return results[0] if results else None
