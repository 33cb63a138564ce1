"""Erases the bytes of forgotten calls, which DuckDB leaves in its file after deleting their rows.

The rows that remain are copied to a new file, which replaces the ledger by one rename. A kill
before the rename leaves the old ledger with the fact `UNERASED`, so the next writer starts again.
"""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import duckdb

from buddyledger.internal.files import make_durable, sync_folder
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.store import layout
from buddyledger.store.copying import draft_for
from buddyledger.store.engine import first_line
from buddyledger.store.ledger import FORGETTING, REBUILDING, Ledger
from buddyledger.store.opening import attach_ledger
from buddyledger.store.published.manifest import Manifest

UNERASED = "unerased"  # This fact is set when forgetting finishes.
_LAST_ERASED = "last_erased"  # In seconds since 1970.
# These large tables are the pipeline's alone, so they are copied while exports are still taken.
# Any other table is copied while the ledger's other users wait, which is slower but always right.
_COPIED_EARLY = ("observations", "calls", "candidates", "sessions", "tombstones", "forgotten_keys")


class NotErased(UserError):
    """The ledger is unharmed, and still holds the bytes."""


def is_due(ledger: Ledger, interval_seconds: float = 0) -> bool:
    """Whether there are bytes to erase, and the last erasing is at least this long ago."""
    facts = ledger.facts()
    if UNERASED not in facts or FORGETTING in facts or REBUILDING in facts:
        return False
    return abs(time.time() - int(facts.get(_LAST_ERASED, 0))) >= interval_seconds


def hurry(ledger: Ledger) -> None:
    """Make the next erasing due whatever the interval, also after a kill."""
    ledger.drop_fact(_LAST_ERASED)


def kept_copies(folder: Path) -> list[Path]:
    """Logs that were set aside and ledgers that were rescued. Only the user deletes them."""
    named = folder.glob(f"{layout.LEDGER}.*")
    return sorted(path for path in named if path.suffix in (".aside", ".rescued"))


def erase(
    ledger: Ledger,
    folder: Path,
    memory_mb: int,
    alone: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> None:
    """Replace the ledger's file by a copy without the deleted rows, once all is published.

    Every connection to the ledger stays usable. `alone` keeps other threads from the ledger for
    the last, short part of the work.
    """
    path = folder / layout.LEDGER
    try:
        _delete_retired(folder / layout.PUBLISHED)
        with draft_for(ledger, path, memory_mb) as draft:
            draft.copy(_COPIED_EARLY)
            with alone():
                draft.copy(draft.tables)
                ledger.db.execute(f"""
                    DELETE FROM draft.facts WHERE name IN ('{UNERASED}', '{_LAST_ERASED}');
                    INSERT INTO draft.facts VALUES ('{_LAST_ERASED}', '{int(time.time())}')
                """)
                draft.close()
                make_durable(draft.path, path.stat().st_mode & 0o777)
                _replace(ledger, draft.path, path)
    except (OSError, duckdb.Error) as error:
        raise NotErased(
            _(
                "Forgotten calls are in no report, but their bytes are still in {folder}, "
                "which needs room for a second copy of the ledger: {cause}"
            ).format(folder=folder, cause=first_line(error))
        ) from None


def _replace(ledger: Ledger, draft: Path, path: Path) -> None:
    # The checkpoint removes the old file's log. Windows cannot rename over a file that is open.
    ledger.db.execute("CHECKPOINT ledger; USE memory; DETACH ledger")
    try:
        os.replace(draft, path)
        sync_folder(path.parent)  # Before the new file gets a log that would not fit the old one.
    finally:
        attach_ledger(ledger.db, path)


def _delete_retired(published: Path) -> None:
    for name in Manifest.read(published).retired:
        # On Windows a reader may have one open. Publishing then deletes it a few minutes later.
        with suppress(FileNotFoundError, PermissionError):
            (published / name).unlink()
