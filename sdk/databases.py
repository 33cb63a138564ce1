"""Opening a client's SQLite database without writing to it, waiting for it or making it wait."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import quote

from buddyledger.internal.files import stamp_of

if TYPE_CHECKING:
    import sqlite3

_BUSY_SECONDS = 0.2
_INDEX_HEADER_BYTES = 48


def database_stamp(path: str) -> str:
    """A text that changes with every commit, also one that is only in the write-ahead log."""
    stamp = stamp_of(os.stat(path))
    with suppress(OSError):
        real = os.path.realpath(path)  # SQLite keeps the log beside the file that a link names.
        log = os.stat(f"{real}-wal")
        # Not the time of its last change of status, which a reader sets if it is root.
        stamp += f" {log.st_size} {log.st_mtime_ns}"
        # A commit can be read only once this index names it, a moment after the log has it.
        with open(f"{real}-shm", "rb") as index:
            stamp += f" {index.read(_INDEX_HEADER_BYTES).hex()}"
    return stamp


@contextmanager
def open_database(path: str) -> Iterator["sqlite3.Connection"]:
    """A connection that sees one state of the database. Raises OSError to try again later."""
    import sqlite3

    real, before = os.path.realpath(path), stamp_of(os.stat(path))
    os.close(os.open(real, os.O_RDONLY))  # SQLite would not say why it cannot.
    options = _options(real)
    uri = f"file:{quote(os.fsencode(real), safe='')}?{options}"
    try:
        with closing(
            sqlite3.connect(uri, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
        ) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            if options.endswith("-none"):
                db.execute("PRAGMA locking_mode = EXCLUSIVE")
            db.execute("PRAGMA temp_store = MEMORY")  # No row may reach a temporary file.
            db.execute("BEGIN")
            yield db
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL")):
            raise BlockingIOError(0, "the client is writing to it") from None
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR")):
            raise OSError(0, f"SQLite cannot read it now ({name})") from None
        raise
    finally:
        if options == "immutable=1" and stamp_of(os.stat(path)) != before:
            raise BlockingIOError(0, "the client is writing to it")


def _options(path: str) -> str:
    """The URI options under which the database can be read in the state that its files are in."""
    if os.path.exists(f"{path}-wal"):
        if os.path.exists(f"{path}-shm"):
            return "mode=ro&readonly_shm=1"
        if os.access(os.path.dirname(path), os.W_OK):
            return "mode=ro"  # SQLite makes the log's index anew, as the client would.
        # The index is then kept in memory, without locks. In a folder that can be written, closing
        # such a connection could delete a log that the client has just begun to use.
        return f"mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none"
    with suppress(OSError), open(f"{path}-journal", "rb") as journal:
        if journal.read(1).strip(b"\0"):  # Its header is written just before the database is.
            return "mode=ro"
    # This takes no lock and makes no file. What was read counts only if the file stayed the same.
    return "immutable=1"
