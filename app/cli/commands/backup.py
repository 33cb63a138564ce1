import os
import shutil
from pathlib import Path

import click
import duckdb

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.access import Writer
from buddyledger.app.writer.data_folder import SYSTEM_FILES, UNFINISHED_BACKUP
from buddyledger.app.writer.requests import Request
from buddyledger.internal.files import replace_file
from buddyledger.internal.locks import Lock
from buddyledger.internal.text import counted, text
from buddyledger.model.errors import UserError
from buddyledger.store.backup import build_ledger
from buddyledger.store.engine import first_line
from buddyledger.store.opening import FILE_NAME
from buddyledger.store.staging import staging_folder

_SMALL_FILES = ("machine-id", "tokens.json")


@click.command("backup")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@options.with_settings()
def command(settings: Settings, folder: Path) -> None:
    """Copy the store to a new or empty folder.

    This works while a sidecar runs. To restore the copy, set data_dir to that folder.

    \b
    Example: buddyledger backup /backups/2026-09-30
    """
    data, folder = settings.folder, folder.expanduser().absolute()
    if not (data / FILE_NAME).exists():
        raise UserError(f"There is no store in {data} to back up.")
    # Two backups into one folder would each take the other's work for a dead one's.
    lock = Lock(data, "backup")
    if not lock.acquire():
        raise UserError(f"Another backup of {data} is running.")
    try:
        calls = _back_up(settings, folder, _start(folder))
    except duckdb.Error as error:
        raise UserError(f"The backup cannot be written: {first_line(error)}") from None
    finally:
        lock.release()
    click.echo(f"Backed up {counted(calls, 'call')} to {text(folder)}.")
    click.echo("To restore, use that folder or a copy of it as data_dir.")


def _start(folder: Path) -> Path:
    """Returns the folder to work in, which marks the backup as unfinished."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = {name for name in os.listdir(folder) if not SYSTEM_FILES.fullmatch(name)}
    own = {UNFINISHED_BACKUP, *_SMALL_FILES} if UNFINISHED_BACKUP in names else set()
    if others := sorted(names - own):
        raise UserError(
            f"{folder} holds other files, such as {others[0]!r}. Choose a new or empty one."
        )
    work = folder / UNFINISHED_BACKUP
    work.mkdir(mode=0o700, exist_ok=True)
    for name in names - {UNFINISHED_BACKUP}:
        (folder / name).unlink()
    return work


def _back_up(settings: Settings, folder: Path, work: Path) -> int:
    draft = work / "draft" / FILE_NAME
    shutil.rmtree(draft.parent, ignore_errors=True)
    draft.parent.mkdir()
    with staging_folder(settings.folder) as exported:
        with Writer(settings) as writer:
            writer.ask(Request("backup", staged=exported.name))
        calls = build_ledger(exported, draft, settings.memory_mb)
    for name in _SMALL_FILES:
        if (source := settings.folder / name).exists():
            replace_file(draft.with_name(name), source.read_bytes())
            os.replace(draft.with_name(name), folder / name)
    # The ledger comes last, and without it the folder is refused as a data folder.
    os.replace(draft, folder / FILE_NAME)
    shutil.rmtree(work)
    return calls
