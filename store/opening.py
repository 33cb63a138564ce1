"""Opening `ledger.duckdb`: creating, recovering and migrating it, or leaving it as it is."""

import logging
import os
import time
from pathlib import Path

import duckdb

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.store import layout, migrations
from buddyledger.store.engine import Connection, connect, first_line, literal
from buddyledger.store.ledger import Ledger

log = logging.getLogger(__name__)

# Rows in a row group, which a scan's commit fills. DuckDB's usual 122,880 do not fit the default
# `memory_mb`, and merging commits into them would take as long as storing them.
ROW_GROUP = 16_384
# Replaying the log and migrating happen once, and must succeed whatever was acknowledged before.
_OPENING_MEMORY_MB = 1024
# How DuckDB says that another process has the file open. It has no type for that error.
_HELD_OPEN = ("Could not set lock", "used by another process", "already open in")
_UNREADABLE = (duckdb.Error, IndexError, UnicodeDecodeError)


class DamagedLedger(UserError):
    def __init__(self, path: Path, error: Exception) -> None:
        super().__init__(
            _(
                "{path} cannot be opened and was left as it is ({cause}). If it is damaged, "
                "restore it from a backup, or move it away to start again."
            ).format(path=path, cause=first_line(error))
        )


def open_ledger(folder: Path, memory_mb: int) -> Ledger:
    path = folder / layout.LEDGER
    db = connect(memory_mb)
    try:
        db.execute(f"SET temp_directory = {literal(folder / layout.SPILL)}")
        if not path.exists():
            _create(db, path)
        has_log = _log_of(path).exists()
        db.execute(f"SET memory_limit = '{max(memory_mb, _OPENING_MEMORY_MB)}MiB'")
        version = _version(db, path)
        if version > len(migrations.MIGRATIONS):
            raise UserError(
                _(
                    "{path} was written by a newer buddyledger (format {version}; this one "
                    "knows {n}). It was left as it is. Upgrade buddyledger."
                ).format(path=path, version=version, n=len(migrations.MIGRATIONS))
            )
        db.execute("DETACH ledger")
        attach_ledger(db, path)
        if version < len(migrations.MIGRATIONS):
            migrations.migrate(db, version)
        if has_log or version < len(migrations.MIGRATIONS):
            db.execute("CHECKPOINT ledger")
        ledger = Ledger(db)
        ledger.limit_memory(memory_mb)
    except BaseException:
        db.close()
        raise
    return ledger


def attach_ledger(db: Connection, path: Path) -> None:
    db.execute(f"ATTACH {literal(path)} AS ledger (ROW_GROUP_SIZE {ROW_GROUP}); USE ledger")


def attach_new(db: Connection, path: Path, name: str) -> None:
    # Without the storage version, older DuckDBs could not open the file.
    db.execute(f"""ATTACH {literal(path)} AS {name}
        (TYPE duckdb, STORAGE_VERSION 'v1.4.0', ROW_GROUP_SIZE {ROW_GROUP})""")


def attach_draft(db: Connection, path: Path) -> Path:
    """Attach an empty database `draft`, and return its file, which is later renamed to `path`."""
    draft = path.with_name(f"{path.name}.new")
    remove_draft(draft)
    attach_new(db, draft, "draft")
    return draft


def remove_draft(draft: Path) -> None:
    for file in (draft, _log_of(draft)):
        file.unlink(missing_ok=True)


def _version(db: Connection, path: Path) -> int:
    try:
        return _attach_read_only(db, path)
    except _UNREADABLE as error:
        if any(phrase in str(error) for phrase in _HELD_OPEN):
            raise UserError(
                _(
                    "Another program has {path} open. Close it, and query through `buddyledger "
                    "sql` or published/views.sql."
                ).format(path=path)
            ) from None
        if not isinstance(error, duckdb.IOException) or not os.access(_log_of(path), os.R_OK):
            raise DamagedLedger(path, error) from None
    # A backup that was copied over the ledger opens without the log of the ledger that it replaced.
    aside = _set_log_aside(path)
    try:
        version = _attach_read_only(db, path)
    except _UNREADABLE as error:
        aside.rename(_log_of(path))
        raise DamagedLedger(path, error) from None
    _warn_of_old_log(aside)
    return version


def _attach_read_only(db: Connection, path: Path) -> int:
    """Returns the format. Opening for writing would change a file that is newer, or not ours."""
    db.execute(f"ATTACH {literal(path)} AS ledger (READ_ONLY, TYPE duckdb)")
    return migrations.stored_version(db)


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def _set_log_aside(path: Path) -> Path:
    return _log_of(path).rename(path.with_name(f"{path.name}.wal.{time.time_ns()}.aside"))


def _warn_of_old_log(aside: Path) -> None:
    log.warning("A write-ahead log that does not fit the ledger was set aside as %s.", aside)


def _create(db: Connection, path: Path) -> None:
    """Make an empty ledger, under another name first, so that a crash never leaves half of one."""
    if _log_of(path).exists():  # Of a ledger that was moved away.
        _warn_of_old_log(_set_log_aside(path))
    draft = attach_draft(db, path)
    db.execute("USE draft")
    migrations.migrate(db, 0)
    db.execute("CHECKPOINT draft; USE memory; DETACH draft")
    os.replace(draft, path)
