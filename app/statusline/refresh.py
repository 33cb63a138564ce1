"""Works out the status line's figures where no sidecar keeps them.

It runs in a process of its own, and replies once on standard output with a line of JSON: the
figures, an `error`, or null if they will take long.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from math import inf

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.result_cache import files
from buddyledger.app.result_cache.files import Figures
from buddyledger.app.result_cache.results import SavedResult
from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.internal.files import printable
from buddyledger.localsources.discovery import Listing
from buddyledger.pipeline.progress import Progress
from buddyledger.reports.status import status
from buddyledger.store import layout
from buddyledger.store.published.manifest import MANIFEST

# Long enough for the status line before this one to finish writing.
_LOCK_SECONDS = 0.7
# About half a second's reading.
_LONG_SCAN_BYTES = 50 * 2**20


def reply(figures: Figures | None) -> None:
    """Write to the status line, which reads only the first reply and may have exited."""
    with suppress(OSError), open(1, "wb", closefd=False) as pipe:
        pipe.write(msgspec.json.encode(figures) + b"\n")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def products_by_root(settings: Settings) -> dict[str, str]:
    """Each root's product, so that a status line can tell its client from a transcript's path."""
    return {printable(os.path.normcase(root.path)): root.product for root in settings.roots()}


def refresh(settings: Settings, question: str) -> None:
    started = time.time()
    result = SavedResult(settings, layout.LAST_STATUS, question)
    if figures := result.recall():
        reply(figures | {"read_at": started})
        return
    prepare_folder(settings.folder)
    lock: int | None = None

    def has_lock() -> bool:
        nonlocal lock
        if lock is None:
            with suppress(OSError):  # The folder may be read-only.
                lock = files.hold(settings.folder / layout.STATUS_LOCK)
        return lock is not None

    def notice(progress: Progress) -> None:
        """During a long scan, later status lines show the last figures and start no process."""
        if progress.total > _LONG_SCAN_BYTES and lock is None:
            if has_lock():
                last = files.load(settings.folder / layout.LAST_STATUS, question)
                behind = last | {"read_at": None} if last else {}
                result.keep(None, behind, last["valid_until"] if last else inf)
            reply(None)

    is_read, revision = _scan(settings, result.listing, notice)
    if not (settings.published / MANIFEST).exists():
        reply(None)
        return
    from buddyledger.app.writer.reading import read_local

    found = read_local(settings, lambda db: status(db, settings.preferences(), datetime.now(UTC)))
    figures = {
        **found,
        "read_at": started if is_read else None,
        "roots": products_by_root(settings),
    }
    if has_lock():
        result.keep(revision, figures, figures["valid_until"])
    if lock is not None:
        os.close(lock)  # Before the reply, or the next status line could take these for current.
    reply(figures)


def _scan(
    settings: Settings, listing: Listing, notice: Callable[[Progress], None]
) -> tuple[bool, str | None]:
    """Read what is new. Returns whether all was read, and the store's revision if it is known."""
    if not (settings.published / MANIFEST).exists():  # A first scan's size is known without DuckDB.
        notice(Progress(total=sum(file.size for file in listing.files)))
    from buddyledger.app.writer import requests
    from buddyledger.app.writer.access import Busy, Writer

    try:
        with Writer(settings, _LOCK_SECONDS) as writer:
            done = writer.ask(requests.Scan(settings.roots()), notice, listing)
    except Busy:
        return False, None
    return True, None if done.progress.diagnostics else writer.revision
