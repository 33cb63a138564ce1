"""Arrow tables: the form in which many rows go from process to process, and into DuckDB.

A table leaves out its columns that are all NULL.
"""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from arro3.core import Array, ChunkedArray, DataType, Field, RecordBatch, Schema, Table

_TYPES = {
    str: DataType.utf8(),
    int: DataType.int64(),
    float: DataType.float64(),
    bool: DataType.bool(),
}


def table_of(columns: Mapping[str, Sequence[Any]]) -> Table:
    arrays: dict[str, Any] = {}
    for name, values in columns.items():
        if values[0] is not None or values.count(None) < len(values):
            sample = next(value for value in values if value is not None)
            arrays[name] = Array(values, _TYPES[float if name == "credits" else type(sample)])
    return Table.from_pydict(arrays)


def values_of(table: Table, name: str) -> list[Any]:
    return table[name].to_pylist() if name in table.column_names else [None] * len(table)


def with_constant(table: Table, name: str, number: int) -> Table:
    """A table of one batch, with one more column."""
    return table.append_column(name, ChunkedArray([Array([number] * len(table), _TYPES[int])]))


def concatenate(tables: Sequence[Table]) -> Table:
    """The tables' rows, without a copy of them, with all the columns that any of them has."""
    batches = [batch for table in tables for batch in table.to_batches()]
    shapes = {tuple(batch.column_names): batch for batch in batches}
    if len(shapes) == 1:
        return Table.from_batches(batches)
    types = {name: batch[name].type for names, batch in shapes.items() for name in names}

    def widened(batch: RecordBatch) -> RecordBatch:
        held = dict(zip(batch.column_names, batch.columns, strict=True))
        arrays = [held[n] if n in held else Array([None] * batch.num_rows, types[n]) for n in types]
        return RecordBatch.from_arrays(arrays, schema=schema)

    schema = Schema([Field(name, kind) for name, kind in types.items()])
    return Table.from_batches(list(map(widened, batches)))


def take(table: Table, rows: Sequence[int]) -> Table:
    """These rows of a table of one batch."""
    (batch,) = table.to_batches()
    return Table.from_batches([batch.take(Array(rows, _TYPES[int]))])


def to_bytes(table: Table) -> bytes:
    from arro3.io import write_ipc_stream

    stream = io.BytesIO()
    write_ipc_stream(table, stream, compression="LZ4")
    return stream.getvalue()


def from_bytes(data: bytes) -> Table:
    from arro3.io import read_ipc_stream

    return read_ipc_stream(io.BytesIO(data)).read_all()
