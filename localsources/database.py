"""Reads what is new in an SQLite database: the rows after the last, and those that were unfinished.

Rows are taken in the order of their rowids. SQLite uses a rowid again once the last rows are
deleted, and a vacuum or a restore may renumber them. So the cursor keeps some rows that were read,
as anchors, and reading goes on after the last anchor that is still in its place.
"""

import sqlite3
from collections.abc import Callable

import msgspec

from buddyledger.localsources.files import FilePass
from buddyledger.model.errors import InvalidRecord
from buddyledger.model.keys import key_of
from buddyledger.sdk.client import Table
from buddyledger.sdk.databases import open_database
from buddyledger.sdk.jsontext import MAX_RECORD_BYTES, TOO_LARGE

# A pass stops after this many rows of a table. An open reading keeps the client's log from
# shrinking, so it has to be short.
PASS_ROWS = 10_000
_ANCHORS, _MAX_UNFINISHED = 32, 1000
_BEFORE_ALL = -(2**63)


class _Progress(msgspec.Struct):
    """How far one table has been read."""

    anchors: list[tuple[int, str]] = []  # Rowids in order, each with a hash of its row's identity.
    unfinished: list[int] = []


_TABLES = msgspec.json.Decoder(dict[str, _Progress])


def read_tables(reading: FilePass, take: Callable[[bytes], None]) -> None:
    """Give `take` each new row as JSON. The cursor's fingerprint holds the tables' progress."""
    cursor, file = reading.cursor, reading.file
    progress = _TABLES.decode(cursor.fingerprint or "{}")
    # Rows that are not read again keep their diagnostics. Those of the whole file are dropped.
    reading.batch.reread[cursor.path] = 2**62 if cursor.fingerprint else 0
    is_done = True
    try:
        with open_database(reading.path) as db:
            for table in file.format.tables:
                done = progress.setdefault(table.name, _Progress())
                is_done = is_done and _read_table(db, table, done, reading, take)
    except sqlite3.Error as error:
        # SQLite's own message may quote a value.
        name = getattr(error, "sqlite_errorname", type(error).__name__)
        reading.line = None
        reading.skip(InvalidRecord("bad_database", f"SQLite cannot read it ({name})"))
    cursor.fingerprint = msgspec.json.encode(progress).decode()
    cursor.revision += 1  # A row that is read again revises what it said before.
    if is_done:
        cursor.stamp, cursor.position = file.stamp, file.size
    else:
        cursor.stamp = ""


def _read_table(
    db: sqlite3.Connection,
    table: Table,
    done: _Progress,
    reading: FilePass,
    take: Callable[[bytes], None],
) -> bool:
    """Read a table's new and unfinished rows. Returns whether its last row was reached."""
    source = f'"{table.name}"'
    if not _is_known(db, f"rowid, {table.identity}, {table.where}, {table.unfinished}", source):
        if not table.optional or _is_known(db, "1", source):
            reading.line = None
            cause = f"it has no table {table.name} in a form that is known"
            reading.skip(InvalidRecord("bad_database", cause))
        return True

    def anchor_at(rowid: int) -> tuple[int, str]:
        found = db.execute(f"SELECT {table.identity} FROM {source} WHERE rowid = ?", [rowid])
        return rowid, key_of(found.fetchall())

    while done.anchors and anchor_at(done.anchors[-1][0]) != done.anchors[-1]:
        done.anchors.pop()
    after = done.anchors[-1][0] if done.anchors else _BEFORE_ALL
    ahead = f"SELECT rowid FROM {source} WHERE rowid > ? ORDER BY rowid LIMIT {PASS_ROWS}"
    rowids = [rowid for (rowid,) in db.execute(ahead, [after])]
    # A column that this version of the client lacks is null.
    columns = ", ".join(c if _is_known(db, c, source) else "NULL" for c in table.columns.values())
    select = f"SELECT rowid, {table.unfinished}, {columns} FROM {source} WHERE ({table.where})"
    again = ", ".join(str(rowid) for rowid in done.unfinished if rowid <= after)
    selections = [f"IN ({again})", *([f"BETWEEN {rowids[0]} AND {rowids[-1]}"] if rowids else [])]
    unfinished = []
    for selection in selections:
        for rowid, is_open, *values in db.execute(f"{select} AND rowid {selection} ORDER BY rowid"):
            if is_open:
                unfinished.append(rowid)
            else:
                _take_row(reading, take, rowid, dict(zip(table.columns, values, strict=True)))
    done.unfinished = unfinished[-_MAX_UNFINISHED:]
    # The last row, and some at growing distances before it, so that a deletion costs few rows.
    picked = (rowids[-(8**power)] for power in range(4, -1, -1) if 8**power <= len(rowids))
    done.anchors = [*done.anchors, *map(anchor_at, picked)][-_ANCHORS:]
    return len(rowids) < PASS_ROWS


def _is_known(db: sqlite3.Connection, columns: str, source: str) -> bool:
    try:
        db.execute(f"SELECT {columns} FROM {source} LIMIT 0")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise
        return False
    return True


def _take_row(
    reading: FilePass, take: Callable[[bytes], None], rowid: int, row: dict[str, object]
) -> None:
    # A hub takes no larger number for a line.
    reading.line = rowid if 0 < rowid < 2**31 else 1
    try:
        if len(text := msgspec.json.encode(row)) > MAX_RECORD_BYTES:
            raise InvalidRecord("too_large", f"the row is {TOO_LARGE}")
        take(text)
    except InvalidRecord as error:
        reading.skip(error)
