"""A copy of the ledger as it was at one moment, by way of Parquet files.

The writer only streams its tables out, which takes little memory. Another process makes a ledger of
them, so the copy has neither a log nor the bytes of deleted rows. Copying the file would be
faster, but would check no row, and on Windows exports would have to wait for it.
"""

import glob
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import msgspec

from buddyledger.internal.files import make_durable
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.store import layout
from buddyledger.store.engine import Connection, connect, identifier, literal, literals
from buddyledger.store.ledger import Ledger
from buddyledger.store.opening import ROW_GROUP, attach_new
from buddyledger.store.retention import CONFIRMATION

ROWS_A_FILE = 5 * ROW_GROUP  # The writer does its other work between two files.
# Rows of the inbox hold up to a thousand records each.
_ROWS_A_GROUP = {"inbox": 2048}
_CONTENTS = "contents.json"
_BUILDING_MEMORY_MB = 512


class _Table(msgspec.Struct):
    name: str
    rows: int
    files: list[str]


def export_tables(ledger: Ledger, folder: Path) -> Iterator[None]:
    """Write one snapshot of the tables as Parquet files, and yield after each file."""
    with closing(ledger.branch()) as own, own.transaction():
        tables = []
        for name in own.table_names():
            source = identifier(name)
            query = f"SELECT count(*), coalesce(max(rowid), 0) FROM {source}"
            count, last = own.db.execute(query).fetchall()[0]
            tables.append(table := _Table(name, count, []))
            for start in range(0, last + 1, ROWS_A_FILE):
                table.files.append(file := f"{len(tables)}-{start}.parquet")
                own.db.execute(f"""
                    COPY (FROM {source} WHERE rowid >= {start} AND rowid < {start + ROWS_A_FILE})
                    TO {literal(folder / file)} (FORMAT parquet, USE_TMP_FILE false,
                        ROW_GROUP_SIZE {_ROWS_A_GROUP.get(name, ROW_GROUP)})
                """)
                yield
    (folder / _CONTENTS).write_bytes(msgspec.json.encode(tables))


def build_ledger(exported: Path, path: Path, memory_mb: int) -> int:
    """Make a ledger at `path`, with temporary files beside it. Returns its number of calls."""
    tables = msgspec.json.decode((exported / _CONTENTS).read_bytes(), type=list[_Table])
    with connect(max(memory_mb, _BUILDING_MEMORY_MB)) as db:
        db.execute(f"SET temp_directory = {literal(path.with_name(layout.SPILL))}")
        attach_new(db, path, "copy")
        _load_all(db, exported, sorted(tables, key=lambda table: -table.rows))
        db.execute(f"DELETE FROM copy.facts WHERE name = {literal(CONFIRMATION)}")
        query = "SELECT count(*) FROM copy.calls WHERE counted AND grain != 'session'"
        (calls,) = db.execute(
            f"{query} AND input_tokens + output_tokens IS DISTINCT FROM 0"
        ).fetchall()[0]
        db.execute("CHECKPOINT copy; DETACH copy")
    make_durable(path, 0o600)
    return int(calls)


def _load_all(db: Connection, exported: Path, tables: list[_Table]) -> None:
    """Load two tables at a time, since DuckDB fills a wide table on one thread."""
    cursors = [db.cursor() for _table in tables]
    with ThreadPoolExecutor(2) as pool:
        try:
            left = {pool.submit(_load, exported, *own) for own in zip(cursors, tables, strict=True)}
            while left:  # On Windows, Ctrl-C does not end a wait.
                loaded, left = wait(left, 0.2)
                for load in loaded:
                    load.result()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for cursor in cursors:  # Or this would wait for the tables that are being filled.
                cursor.interrupt()
            raise


def _load(exported: Path, db: Connection, table: _Table) -> None:
    target = f"copy.{identifier(table.name)}"
    files = literals(glob.escape((exported / file).as_posix()) for file in table.files)
    rows = f"read_parquet([{files}], hive_partitioning = false)"
    db.execute(f"SET enable_progress_bar = false; CREATE TABLE {target} AS FROM {rows}")
    if db.execute(f"SELECT count(*) FROM {target}").fetchall() != [(table.rows,)]:
        message = _("The copy of the table {name} is not whole. Try again.")
        raise UserError(message.format(name=table.name))
