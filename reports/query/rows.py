"""Query results as structs, and structs as the flat rows of JSON and CSV.

The columns that a row is grouped by, and the kept attributes, depend on the user. A struct holds
them in its field `dimensions`, which `fetch` fills and `flatten` spreads out again in its place.
"""

from collections.abc import Iterator
from typing import TypeVar

import msgspec

from buddyledger.reports.query.narrowing import narrowed
from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection

R = TypeVar("R", bound=msgspec.Struct)
_DIMENSIONS = "dimensions"
_BATCH_ROWS = 2048


class Group(msgspec.Struct):
    """Calls that share the values in `dimensions`. A total has none."""

    dimensions: dict[str, str | None]


def fetch(db: Connection, query: str, kind: type[R], within: Selection | None = None) -> list[R]:
    """Give `within` if the query reads no call outside that selection's range."""
    with narrowed(db, within):
        return [row for batch in fetch_batches(db, query, kind) for row in batch]


def fetch_batches(db: Connection, query: str, kind: type[R]) -> Iterator[list[R]]:
    """The connection must run nothing else until the last batch is taken."""
    result = db.execute(query)
    names = [column[0] for column in result.description]
    while values := result.fetchmany(_BATCH_ROWS):
        yield _converted(names, values, kind)


def _converted(names: list[str], values: list[tuple[object, ...]], kind: type[R]) -> list[R]:
    rows = (dict(zip(names, row, strict=True)) for row in values)
    if _DIMENSIONS in kind.__struct_fields__:
        fixed = column_names(kind)
        others = [name for name in names if name not in fixed]
        rows = (row | {_DIMENSIONS: {name: row[name] for name in others}} for row in rows)
    return [msgspec.convert(row, kind) for row in rows]


def fetch_one(db: Connection, query: str, kind: type[R], within: Selection | None = None) -> R:
    (row,) = fetch(db, query, kind, within)
    return row


def fetch_count(db: Connection, table: str, within: Selection | None = None) -> int:
    """`table` may end with a WHERE clause."""
    with narrowed(db, within):
        ((count,),) = db.execute(f"SELECT count(*) FROM {table}").fetchall()
    return int(count)


def create_table(db: Connection, name: str, query: str, within: Selection) -> None:
    with narrowed(db, within):
        db.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")


def column_names(kind: type[msgspec.Struct]) -> list[str]:
    """The columns that every row of this kind has."""
    return [name for name in kind.__struct_fields__ if name != _DIMENSIONS]


def flatten(row: msgspec.Struct) -> dict[str, object]:
    """A row's columns in order, after its tag if it has one. Nested structs stay as they are."""
    config = row.__struct_config__
    columns: dict[str, object] = {config.tag_field: config.tag} if config.tag_field else {}
    for name, value in zip(row.__struct_fields__, msgspec.structs.astuple(row), strict=True):
        if name == _DIMENSIONS:
            columns |= value
        elif value is not msgspec.UNSET:
            columns[name] = value
    return columns
