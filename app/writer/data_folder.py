"""Taking a folder as the data folder, without ever touching a file that someone else made."""

import os
import re
from pathlib import Path

from buddyledger.app.config.locations import default_data_dir
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.store import layout

SYSTEM_FILES = re.compile(r"lost\+found|\.DS_Store|desktop\.ini|Thumbs\.db")
# The files that identify a data folder without the mark: one of format 1, or a backup.
_SIGNS = ({layout.LEDGER}, {layout.MACHINE_ID, layout.PUBLISHED})
# What may be there before the store: settings and tokens, and what the system leaves anywhere.
_EXPECTED = {
    *(layout.TOKENS, layout.TOKENS_LOCK, layout.MACHINE_ID, layout.LEDGER, layout.LEDGER_LOG),
    *(layout.SERVICE_TASK, layout.SERVICE_LOG, layout.SERVICE_OLD_LOG),
}


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = set(os.listdir(folder))
        if layout.UNFINISHED_BACKUP in names and layout.LEDGER not in names:
            raise UserError(
                _("{folder} holds a backup that did not finish, and cannot be used.").format(
                    folder=folder
                )
            )
        if layout.MARK not in names:
            _adopt(folder, names)
    except OSError as error:
        raise UserError(
            _("{folder} cannot be the data folder: {cause}.").format(
                folder=folder, cause=error.strerror
            )
        ) from None


def _is_expected(path: Path) -> bool:
    if path.name == layout.PUBLISHED and path.is_dir():
        # A container has it beforehand, as a volume of its own that may outlive the store's.
        held = {name for name in os.listdir(path) if not SYSTEM_FILES.fullmatch(name)}
        return not held or held >= {"manifest.json", "views.sql"}
    name = path.name
    return name in _EXPECTED or name.startswith("config.toml") or bool(SYSTEM_FILES.fullmatch(name))


def _adopt(folder: Path, names: set[str]) -> None:
    foreign = sorted(name for name in names if not _is_expected(folder / name))
    is_ours = any(signs <= names for signs in _SIGNS) or folder == Path(default_data_dir())
    if foreign and not is_ours:
        raise UserError(
            _(
                "{folder} cannot be the data folder: it holds files that buddyledger did not "
                "make, such as {foreign!r}. Choose a new or empty one, such as {example}."
            ).format(folder=folder, foreign=foreign[0], example=folder / "buddyledger")
        )
    status = folder.stat()
    # A container's volume may belong to someone else, who has decided who may enter.
    is_own = hasattr(os, "geteuid") and status.st_uid == os.geteuid()
    if is_own and not foreign and status.st_mode & 0o077:
        folder.chmod(status.st_mode & 0o700)
    if os.access(folder, os.W_OK):  # What a read-only store has published can still be read.
        (folder / layout.MARK).touch()
