"""Records to DuckDB as Arrow columns, and back."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
from arro3.core import Table
from msgspec.structs import astuple

from buddyledger.model.counts import Counts
from buddyledger.model.keys import lookup_of, turn_lookup_of
from buddyledger.model.records import Call, Observation
from buddyledger.store.arrow import table_of, values_of
from buddyledger.store.engine import Connection, identifier

Columns = dict[str, Sequence[Any]]
COUNTS = Counts.__struct_fields__
TIMES = ("observed_at", "started_at", "ended_at")
R = TypeVar("R", Observation, Call)


def columns_of(records: Sequence[msgspec.Struct]) -> Columns:
    """A column for each field of these records, and for each of their counts."""
    names = records[0].__struct_fields__
    values: list[Any] = []
    for record in records:
        values += astuple(record)
    columns: Columns = {name: values[index :: len(names)] for index, name in enumerate(names)}
    if counts := columns.pop("counts", None):
        columns |= columns_of(counts)
    return columns


def transposed(names: Sequence[str], values: Sequence[Sequence[Any]]) -> Columns:
    return dict(zip(names, map(list, zip(*values, strict=True)), strict=True))


@contextmanager
def as_table(db: Connection, rows: Columns | Table) -> Iterator[list[str]]:
    """Make the rows the table `batch`. Yields the names of its columns that are not all NULL."""
    table = rows if isinstance(rows, Table) else table_of(rows)
    db.register("batch", table)
    yield table.column_names
    # Not in a `finally`: after an error the transaction takes no more statements.
    db.unregister("batch")


def selecting(names: Collection[str], wanted: Iterable[str], kind: str) -> str:
    """SQL for the wanted columns of `batch`. Those that its `names` lack are NULL of this kind."""
    return ", ".join(name if name in names else f"NULL::{kind} AS {name}" for name in wanted)


def insert(db: Connection, table: str, rows: Columns | Table, **computed: str) -> None:
    """Append rows to a table. `computed` has SQL for further columns, or to replace some."""
    with as_table(db, rows) as names:
        values = {n: f"epoch_ms({n})" if n in TIMES else identifier(n) for n in names} | computed
        selected = ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
        # The limit makes DuckDB append on one thread, which saves copying the rows once more.
        db.execute(f"INSERT INTO {table} BY NAME SELECT {selected} FROM batch LIMIT 100%")


def observation_columns(observations: Sequence[Observation]) -> Columns:
    """The observations' fields, and the `lookup` and `turn_lookup` by which they are searched."""
    columns = columns_of(observations)
    columns["lookup"] = list(map(lookup_of, columns["call_key"]))
    columns["turn_lookup"] = list(map(turn_lookup_of, columns["turn_id"]))
    return columns


def observations_in(table: Table) -> list[Observation]:
    """The observations of which `observation_columns` made a table."""
    columns = {name: values_of(table, name) for name in Observation.__struct_fields__}
    columns["counts"] = list(map(Counts, *(values_of(table, name) for name in COUNTS)))
    return list(map(Observation, *columns.values()))


def select_numbers(db: Connection, query: str, wanted: Collection[int]) -> set[int]:
    """The one column of a query, which finds `wanted` as a column of the table `batch`."""
    if not wanted:
        return set()
    with as_table(db, {"wanted": list(wanted)}):
        return {number for (number,) in db.execute(query).fetchall()}


def select_observations(
    db: Connection, condition: str, table: str = "observations"
) -> list[Observation]:
    """The observations that meet an SQL condition, in the ledger or in the published files."""
    return select_records(db, Observation, table, condition)


def select_records(db: Connection, kind: type[R], table: str, condition: str) -> list[R]:
    names: tuple[str, ...] = kind.__struct_fields__
    split: int = names.index("counts")
    columns = [*names[:split], *names[split + 1 :], *COUNTS]
    casts = {name: f"epoch_ms({name})" for name in TIMES} | {"credits": "credits::DOUBLE"}
    selected = ", ".join(casts.get(name) or identifier(name) for name in columns)
    rows = db.execute(f"SELECT {selected} FROM {table} WHERE {condition}").fetchall()
    end = len(names) - 1
    make: Any = kind
    return [make(*row[:split], Counts(*row[end:]), *row[split:end]) for row in rows]
