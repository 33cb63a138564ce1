"""Works out the status line's figures where no sidecar keeps them.

It runs in a process of its own, and replies once on standard output with a line of JSON: the
figures, an `error`, or null if they will take long.
"""

import os
import time
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.result_cache import files
from buddyledger.app.result_cache.files import Figures
from buddyledger.app.result_cache.results import SealedAnswer
from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.pipeline.progress import Progress
from buddyledger.reports.status import status
from buddyledger.store import layout
from buddyledger.store.published.manifest import MANIFEST

# Long enough for the status line before this one to finish writing.
_LOCK_SECONDS = 0.7
# About half a second's reading.
_LONG_SCAN_BYTES = 50 * 2**20


def reply(figures: Figures | None) -> None:
    """The status line takes the first reply, and may have left already."""
    with suppress(OSError), open(1, "wb", closefd=False) as pipe:
        pipe.write(msgspec.json.encode(figures) + b"\n")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def refresh(settings: Settings) -> None:
    now, started = datetime.now(UTC), time.time()
    local = now.astimezone(settings.preferences().zone)
    answer = SealedAnswer(settings, layout.LAST_STATUS, (local.date(), local.utcoffset()))
    if figures := answer.recall():
        reply(figures | {"read_at": started})
        return
    is_read, stamp = _scan(settings, answer)
    if not (settings.published / MANIFEST).exists():
        reply(None)
        return
    from buddyledger.app.writer.reading import read_local

    figures = read_local(settings, lambda db: status(db, settings.preferences(), datetime.now(UTC)))
    answer.keep(stamp, figures)
    reply(figures | {"read_at": started if is_read else None})


def _scan(settings: Settings, answer: SealedAnswer) -> tuple[bool, str | None]:
    """Whether all has been read, and the store's stamp."""
    scanning = None

    def notice(progress: Progress) -> None:
        nonlocal scanning
        if scanning is None and progress.total > _LONG_SCAN_BYTES:
            scanning = files.hold(settings.folder / layout.STATUS_SCANNING_LOCK)
            reply(None)

    prepare_folder(settings.folder)
    if not (settings.published / MANIFEST).exists():  # Known before DuckDB is loaded.
        notice(Progress(total=sum(file.size for file in answer.listing.files)))
    from buddyledger.app.writer import requests
    from buddyledger.app.writer.access import Busy, Writer

    try:
        with Writer(settings, _LOCK_SECONDS) as writer:
            done = writer.ask(requests.Scan(settings.roots()), notice, answer.listing)
    except Busy:
        return False, None
    return True, None if done.progress.diagnostics else writer.left_at
