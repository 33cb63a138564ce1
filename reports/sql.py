"""The user's own SQL, on a reader's connection."""

from typing import Any

import duckdb

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.store.engine import Connection, identifier
from buddyledger.store.published.threads import THREAD_VIEWS

# Python can hold every value of these types. DuckDB writes all other types as text.
_NATIVE = {
    *("boolean", "varchar", "float", "double", "decimal"),
    *(sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")),
    *("hugeint", "uhugeint", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"),
}
_MAX_DEPTH = 32


def with_thread_views(db: Connection) -> Connection:
    """Add the views `tool_uses` and `cache_breaks`, which are too slow to make for every reader."""
    db.execute(THREAD_VIEWS)
    return db


def run_query(db: Connection, query: str) -> tuple[list[str], list[tuple[object, ...]]]:
    """The columns' names and the rows. Failures to read the files are left to the caller."""
    try:
        statements = db.extract_statements(query)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise UserError(
                _(
                    "Give one query that only reads, such as SELECT, FROM or DESCRIBE. "
                    "A PIVOT needs its IN list."
                )
            )
        result = db.sql(query)
        columns = (_fetchable(f"#{n}", kind) for n, kind in enumerate(result.types, 1))
        return result.columns, result.project(", ".join(columns)).fetchall()
    except duckdb.Error as error:
        if ".parquet" in str(error) and ".parquet" not in query:
            raise
        raise UserError(str(error)) from None


def _fetchable(column: str, kind: Any) -> str:
    if _is_native(kind):
        return column
    return f"{column}::{_nearest_native(kind)}"


def _is_native(kind: Any, depth: int = 0) -> bool:
    if parts := _parts(kind):
        return depth < _MAX_DEPTH and all(_is_native(part, depth + 1) for _, part in parts)
    return kind.id in _NATIVE


def _nearest_native(kind: Any, depth: int = 0) -> str:
    """The type with the same shape, and with text in place of what Python may not hold."""
    if depth == _MAX_DEPTH:
        return "VARCHAR"
    parts = [(name, _nearest_native(part, depth + 1)) for name, part in _parts(kind)]
    if kind.id in ("list", "array"):
        return f"{parts[0][1]}[]"
    if kind.id == "map":
        return f"MAP({parts[0][1]}, {parts[1][1]})"
    if parts and all(name for name, _ in parts):  # A row's unnamed fields cannot be cast to.
        return f"STRUCT({', '.join(f'{identifier(name)} {part}' for name, part in parts)})"
    return str(kind) if kind.id in _NATIVE else "VARCHAR"


def _parts(kind: Any) -> list[tuple[str, Any]]:
    if kind.id not in ("list", "array", "map", "struct", "tuple"):
        return []
    return [(name, part) for name, part in kind.children if not isinstance(part, int)]
