"""Stores the readings of windows that clients handed to the status line.

A status line cannot open the store, so it leaves a small file for each window of each session.
The file's time is the reading's.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from buddyledger.model.errors import InvalidRecord
from buddyledger.model.keys import key_of
from buddyledger.model.policy import Policy
from buddyledger.model.windows import WindowReading, read_window
from buddyledger.sdk.folders import read_workplace
from buddyledger.store import layout
from buddyledger.store.ledger import Ledger
from buddyledger.store.revision import handed_windows
from buddyledger.store.tables import windows

_TAKEN = "handed_windows"  # This fact says which files were there when they were last read.
# Until its window is over, a file keeps an idle session from passing an old reading off as new.
_KEPT_SECONDS = 8 * 86_400


class _Handed(msgspec.Struct):
    product: str
    folder: str
    name: Any
    minutes: Any
    used_percent: Any
    resets_at: Any


def take_handed_windows(ledger: Ledger, data_folder: Path, policy: Policy) -> None:
    files = handed_windows(data_folder)
    if not files or ledger.facts().get(_TAKEN) == key_of(files):
        return
    readings = []
    for name, _, modified_ns in files:
        path = data_folder / layout.HANDED_WINDOWS / name
        # A file that is being written now is read when it has changed again.
        with suppress(OSError, ValueError, InvalidRecord):
            if modified_ns / 1e9 < time.time() - _KEPT_SECONDS:
                os.unlink(path)
            else:
                readings.append(_reading(path.read_bytes(), modified_ns // 10**6))
    with ledger.transaction():
        windows.add(ledger, [r for r in readings if r.product not in policy.excluded_products])
        ledger.set_fact(_TAKEN, key_of(files))


def _reading(text: bytes, read_ms: int) -> WindowReading:
    handed = msgspec.json.decode(text, type=_Handed)
    reading = read_window(
        handed.name, handed.minutes, handed.used_percent, handed.resets_at, read_ms
    )
    reading.product = handed.product
    reading.subscription = read_workplace(handed.folder).folder or ""
    return reading
