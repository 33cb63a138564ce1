"""Copying the store to a folder that can serve as a data folder, also while a sidecar runs."""

import os
import shutil
from pathlib import Path

import duckdb

from buddyledger.app.config.settings import Settings
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Writer
from buddyledger.app.writer.data_folder import SYSTEM_FILES
from buddyledger.internal.files import replace_file
from buddyledger.internal.i18n import _
from buddyledger.internal.locks import Lock
from buddyledger.model.errors import UserError
from buddyledger.store import layout
from buddyledger.store.backup import build_ledger
from buddyledger.store.engine import first_line
from buddyledger.store.staging import staging_folder

_SMALL_FILES = (layout.MACHINE_ID, layout.TOKENS, layout.SETUP_JOURNAL)


def back_up(settings: Settings, folder: Path) -> int:
    """Copy the store to a new or empty folder, and return the number of calls in the copy."""
    data = settings.folder
    if not (data / layout.LEDGER).exists():
        raise UserError(_("There is no store in {data} to back up.").format(data=data))
    # Two backups into one folder would each take the other's work for a dead one's.
    lock = Lock(data / layout.BACKUP_LOCK)
    if not lock.acquire():
        raise UserError(_("Another backup of {data} is running.").format(data=data))
    try:
        return _copy(settings, folder, _start(folder))
    except duckdb.Error as error:
        raise UserError(
            _("The backup cannot be written: {cause}").format(cause=first_line(error))
        ) from None
    finally:
        lock.release()


def _start(folder: Path) -> Path:
    """Returns the folder to work in, which marks the backup as unfinished."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = {name for name in os.listdir(folder) if not SYSTEM_FILES.fullmatch(name)}
    own = {layout.UNFINISHED_BACKUP, *_SMALL_FILES} if layout.UNFINISHED_BACKUP in names else set()
    if others := sorted(names - own):
        raise UserError(
            _("{folder} holds other files, such as {others!r}. Choose a new or empty one.").format(
                folder=folder, others=others[0]
            )
        )
    work = folder / layout.UNFINISHED_BACKUP
    work.mkdir(mode=0o700, exist_ok=True)
    for name in names - {layout.UNFINISHED_BACKUP}:
        (folder / name).unlink()
    return work


def _copy(settings: Settings, folder: Path, work: Path) -> int:
    draft = work / "draft" / layout.LEDGER
    shutil.rmtree(draft.parent, ignore_errors=True)
    draft.parent.mkdir()
    with staging_folder(settings.folder) as exported:
        with Writer(settings, notices=False) as writer:
            writer.ask(requests.Backup(exported.name))
        calls = build_ledger(exported, draft, settings.memory_mb)
    for name in _SMALL_FILES:
        if (source := settings.folder / name).exists():
            replace_file(draft.with_name(name), source.read_bytes())
            os.replace(draft.with_name(name), folder / name)
    # The ledger comes last, and without it the folder is refused as a data folder.
    os.replace(draft, folder / layout.LEDGER)
    shutil.rmtree(work)
    return calls
