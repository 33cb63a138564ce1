"""Copies the open ledger's rows to a new file, in bounded memory. Deleted rows stay behind."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from buddyledger.store.engine import identifier
from buddyledger.store.ledger import Ledger
from buddyledger.store.opening import ROW_GROUP, attach_draft, remove_draft

# Room for the row group that is being written, beside the writer's usual memory.
_EXTRA_MEMORY_MB = 128


class Draft:
    """A new file with the ledger's tables, which are empty until they are copied."""

    def __init__(self, ledger: Ledger, path: Path) -> None:
        self._db, self.path = ledger.db, path
        self._db.execute("COPY FROM DATABASE ledger TO draft (SCHEMA)")
        query = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'ledger'"
        self.uncopied = {name for (name,) in self._db.execute(query).fetchall()}

    def copy(self, tables: Iterable[str]) -> None:
        """Nothing may write to these tables meanwhile."""
        for name in sorted(tables):
            table = identifier(name)
            query = f"SELECT coalesce(max(rowid), -1) FROM ledger.{table}"
            (last,) = self._db.execute(query).fetchall()[0]
            for start in range(0, last + 1, ROW_GROUP):
                within = f"rowid >= {start} AND rowid < {start + ROW_GROUP}"
                self._db.execute(f"INSERT INTO draft.{table} FROM ledger.{table} WHERE {within}")
                if last >= ROW_GROUP:  # Frees the memory of the rows that are only in the log.
                    self._db.execute("CHECKPOINT draft")
            self.uncopied.remove(name)

    def finish(self) -> None:
        """Copy the remaining tables, and close the file."""
        self.copy(self.uncopied)
        self._db.execute("CHECKPOINT draft; DETACH draft")


@contextmanager
def draft_for(ledger: Ledger, path: Path, memory_mb: int) -> Iterator[Draft]:
    """Rename the finished draft to `path` within the block. Otherwise it is deleted."""
    file = attach_draft(ledger.db, path)
    try:
        _limit_memory(ledger, memory_mb + _EXTRA_MEMORY_MB)
        yield Draft(ledger, file)
    finally:
        with suppress(duckdb.Error):
            ledger.db.execute("DETACH DATABASE IF EXISTS draft")
            _limit_memory(ledger, memory_mb)
        remove_draft(file)


def _limit_memory(ledger: Ledger, memory_mb: int) -> None:
    ledger.db.execute(f"SET memory_limit = '{memory_mb}MiB'")
    ledger.allow_for_deletions(memory_mb)
