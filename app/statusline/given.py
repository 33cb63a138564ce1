"""The JSON object that a client gives its status line, and keeping the windows in it.

Keep imports few: `statusline` loads this after every message.
"""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from buddyledger.store import layout

# The one client that hands over its windows. Each key may go on with the name of a model.
WINDOWS_PRODUCT = "claude-code"
_MINUTES = {"five_hour": 300, "seven_day": 10_080}
_MOST_WINDOWS = 8
_MAX_INPUT = 2**20


class HandedWindow(NamedTuple):
    name: str | None
    minutes: int
    used_percent: float
    resets_at: float | None  # In epoch seconds.


class Given(NamedTuple):
    session_id: str | None = None
    transcript: str | None = None
    context_percent: float | None = None
    windows: tuple[HandedWindow, ...] = ()
    api_ms: float | None = None  # The session's time in model calls, so it grows with each.


def read_given() -> Given:
    """From standard input, which the client may never close."""
    received = b""
    while not os.isatty(0) and len(received) < _MAX_INPUT and (more := os.read(0, _MAX_INPUT)):
        received += more
        with suppress(ValueError, RecursionError):
            if isinstance(given := json.loads(received.decode("utf-8-sig", "replace")), dict):
                return _parsed(given)
    return Given()


def _parsed(given: dict[str, object]) -> Given:
    session_id, transcript = given.get("session_id"), given.get("transcript_path")
    limits = given.get("rate_limits")
    windows = [
        HandedWindow(key[len(start) + 1 :] or None, minutes, used, _number(stated, "resets_at"))
        for start, minutes in _MINUTES.items()
        for key, stated in (limits.items() if isinstance(limits, dict) else ())
        if key.startswith(start) and (used := _number(stated, "used_percentage")) is not None
    ]
    return Given(
        session_id if isinstance(session_id, str) else None,
        transcript if isinstance(transcript, str) else None,
        _number(given.get("context_window"), "used_percentage"),
        tuple(windows[:_MOST_WINDOWS]),
        _number(given.get("cost"), "total_api_duration_ms"),
    )


def _number(holder: object, name: str) -> float | None:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if (type(value) is int or type(value) is float) and 0 <= value < 1e12 else None


def keep_windows(given: Given, data_folder: Path) -> None:
    """Leave each window in a file for the store's writer, unless the session has nothing new.

    A client repeats what it was last told for as long as a session is open. Only a model call
    brings a new reading, so only then may the file's time change.
    """
    if not given.windows or not (data_folder / layout.MARK).exists():
        return
    folder, client_folder = data_folder / layout.HANDED_WINDOWS, _client_folder(given.transcript)
    for window in given.windows:
        known = {"product": WINDOWS_PRODUCT, "folder": client_folder, "api_ms": given.api_ms}
        text = json.dumps(known | window._asdict()).encode()
        name = zlib.crc32(json.dumps([given.session_id, window.name, window.minutes]).encode())
        path = folder / f"{name:08x}.json"
        with suppress(OSError):  # The folder may be read-only.
            if not (path.exists() and path.read_bytes() == text):
                folder.mkdir(mode=0o700, exist_ok=True)
                path.write_bytes(text)


def _client_folder(transcript: str | None) -> str:
    """The folder that has the client's login. A transcript is `projects/<project>/<session>`."""
    parents = Path(transcript or "").parents
    if len(parents) > 2 and parents[1].name == "projects":
        return str(parents[2])
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
