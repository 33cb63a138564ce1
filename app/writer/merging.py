"""Importing another machine's backup. The backup itself is only copied, and stays as it is."""

import shutil
from pathlib import Path

import duckdb

from buddyledger.app.config.settings import Settings
from buddyledger.app.result_cache.files import is_held
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Writer
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.pipeline.merging import prepare_copy
from buddyledger.store import layout
from buddyledger.store.engine import first_line
from buddyledger.store.staging import staging_folder

# Migrating an older ledger needs the tokens, which name the users that the store knew.
_COPIED = (layout.LEDGER, layout.LEDGER_LOG, layout.TOKENS)


def import_backup(writer: Writer, settings: Settings, backup: Path) -> int:
    """Merge the backup into this store, and return the number of new observations."""
    _check(backup, settings)
    with staging_folder(settings.folder) as copy:
        for name in _COPIED:
            if (backup / name).exists():
                shutil.copyfile(backup / name, copy / name)
        try:
            prepare_copy(copy, settings.pipeline_config())
        except (UserError, duckdb.Error) as error:
            raise UserError(first_line(error).replace(str(copy), str(backup))) from None
        return writer.ask(requests.Merge(copy.name)).progress.observations


def _check(backup: Path, settings: Settings) -> None:
    if not (backup / layout.LEDGER).is_file():
        message = _("{folder} holds no backup. To import the files in it, name them.")
    elif backup.samefile(settings.folder):
        message = _("{folder} is this store's own folder.")
    elif is_held(backup / layout.WRITER_LOCK):  # Taking the lock would need the right to write.
        message = _("{folder} is in use. Make a copy with `buddyledger backup`, and import that.")
    else:
        return
    raise UserError(message.format(folder=backup))
