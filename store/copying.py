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
_MOST_ATTEMPTS = 3


class Draft:
    """A new file with the ledger's tables, which are empty until they are copied."""

    def __init__(self, ledger: Ledger, path: Path) -> None:
        self._db, self.path = ledger.db, path
        self._db.execute("COPY FROM DATABASE ledger TO draft (SCHEMA)")
        self.tables = ledger.table_names()

    def copy(self, tables: Iterable[str]) -> None:
        """Copy each table until the draft has as many of its rows as the ledger.

        Another thread's commit may start a checkpoint, which closes the gaps between row ids. A
        copy that is under way then misses rows.
        """
        for name in tables:
            table, attempts = identifier(name), 0
            while self._count(f"ledger.{table}") != self._count(f"draft.{table}"):
                if (attempts := attempts + 1) > _MOST_ATTEMPTS:
                    raise OSError(f"the table {name} kept changing while it was copied")
                self._copy_anew(table)

    def _copy_anew(self, table: str) -> None:
        self._db.execute(f"TRUNCATE draft.{table}")
        query = f"SELECT coalesce(max(rowid), -1) FROM ledger.{table}"
        (last,) = self._db.execute(query).fetchall()[0]
        for start in range(0, last + 1, ROW_GROUP):
            within = f"rowid >= {start} AND rowid < {start + ROW_GROUP}"
            self._db.execute(f"INSERT INTO draft.{table} FROM ledger.{table} WHERE {within}")
            if last >= ROW_GROUP:  # Frees the memory of the rows that are only in the log.
                self._db.execute("CHECKPOINT draft")

    def _count(self, table: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {table}").fetchall()[0][0])

    def close(self) -> None:
        self._db.execute("CHECKPOINT draft; DETACH draft")


@contextmanager
def draft_for(ledger: Ledger, path: Path, memory_mb: int) -> Iterator[Draft]:
    """Rename the finished draft to `path` within the block. Otherwise it is deleted."""
    file = attach_draft(ledger.db, path)
    try:
        ledger.limit_memory(memory_mb + _EXTRA_MEMORY_MB)
        yield Draft(ledger, file)
    finally:
        with suppress(duckdb.Error):
            ledger.db.execute("DETACH DATABASE IF EXISTS draft")
            ledger.limit_memory(memory_mb)
        remove_draft(file)
