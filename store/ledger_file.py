"""Notices that the open ledger's file was moved, deleted or overwritten, and saves what it can.

DuckDB goes on with the file that it opened, so what it commits afterwards would be in no ledger.
Windows allows none of this while the file is open.
"""

import logging
import os
import struct
import time
from contextlib import suppress
from pathlib import Path

import duckdb

from buddyledger.store import layout
from buddyledger.store.copying import draft_for
from buddyledger.store.engine import first_line
from buddyledger.store.ledger import Ledger

log = logging.getLogger(__name__)

# A DuckDB file begins with three headers. The first names the database and never changes. Each of
# the others has a checksum and then the number of a checkpoint.
_HEADERS = struct.Struct("<4096s8xQ4080x8xQ")


def skip_last_checkpoint(ledger: Ledger) -> None:
    """Have closing leave the file and its log as they are, as a kill does."""
    with suppress(duckdb.Error):
        ledger.db.execute("PRAGMA disable_checkpoint_on_shutdown")


class LedgerFile:
    """A second descriptor of the ledger's file, to tell whether that is still in its place.

    Close this after the ledger: closing any descriptor of a file drops DuckDB's lock on it.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / layout.LEDGER
        self._open()

    def _open(self) -> None:
        self._file = None if os.name == "nt" else self._path.open("rb", buffering=0)
        self._identity, self._checkpoint = self._read_headers()

    def follow_replacement(self) -> None:
        """Watch the new file, if the writer itself has just put one in the old one's place."""
        if not self.is_in_place():
            self.close()
            self._open()

    def is_in_place(self) -> bool:
        if self._file is None:
            return True
        with suppress(FileNotFoundError):
            is_same = os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
            return is_same and not self._is_overwritten()
        return False

    def secure(self, ledger: Ledger, memory_mb: int) -> None:
        """Keep the closing of a ledger whose file is not in place from losing data. Call it first.

        A file that was only moved needs nothing, since closing writes the log into it.
        """
        assert self._file
        if self._is_overwritten():
            skip_last_checkpoint(ledger)  # Or DuckDB would write into the other file's content.
        elif not os.fstat(self._file.fileno()).st_nlink:
            skip_last_checkpoint(ledger)  # It deletes the log, which may now be another ledger's.
            self._rescue(ledger, memory_mb)

    def _rescue(self, ledger: Ledger, memory_mb: int) -> None:
        path = self._path.with_name(f"{layout.LEDGER}.{time.time_ns()}.rescued")
        try:
            with draft_for(ledger, path, memory_mb) as draft:
                draft.copy(draft.tables)
                draft.close()
                draft.path.rename(path)
        except (OSError, duckdb.Error) as error:
            log.error("The ledger that was deleted cannot be saved: %s", first_line(error))
        else:
            log.warning("The ledger that was deleted or replaced is saved as %s.", path)

    def _is_overwritten(self) -> bool:
        """Whether the file now holds another database, or an earlier copy of this one."""
        identity, checkpoint = self._read_headers()
        if identity != self._identity or checkpoint < self._checkpoint:
            return True
        self._checkpoint = checkpoint
        return False

    def _read_headers(self) -> tuple[bytes, int]:
        if self._file is None:
            return b"", 0
        self._file.seek(0)
        identity, *numbers = _HEADERS.unpack(self._file.read(_HEADERS.size).ljust(_HEADERS.size))
        return identity, max(numbers)

    def close(self) -> None:
        if self._file:
            self._file.close()
