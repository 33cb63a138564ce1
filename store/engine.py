"""Starting DuckDB, and writing values into SQL."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import duckdb

Connection: TypeAlias = "duckdb.DuckDBPyConnection"
# So the default memory has one thread. Two store a batch more slowly, as they pass its rows on.
_MEGABYTES_A_THREAD = 128


def connect(memory_mb: int | None = None) -> Connection:
    """An in-memory DuckDB that never fetches an extension and writes no file by itself."""
    import duckdb  # Here, because a repeated report does without it.

    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "temp_directory": "",
    }
    if memory_mb:
        config["allocator_background_threads"] = True  # Or an idle writer keeps what it freed.
        config["memory_limit"] = f"{memory_mb}MiB"
        config["threads"] = max(min(os.cpu_count() or 1, memory_mb // _MEGABYTES_A_THREAD), 1)
    db = duckdb.connect(config=config)
    db.execute("SET enable_progress_bar = false")
    return db


def literal(text: object) -> str:
    quoted = "'" + str(text).replace("'", "''") + "'"
    # A NUL would end the statement.
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in quoted else quoted


def literals(texts: Iterable[object]) -> str:
    return ", ".join(map(literal, texts))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
