"""The user's own SQL, on a reader's connection."""

from typing import Any

import duckdb

from buddyledger.store.engine import Connection
from buddyledger.usage.errors import UserError


def run_query(db: Connection, query: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The columns' names and the rows. Failures to read the files are left to the caller."""
    try:
        statements = db.extract_statements(query)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise UserError(
                "Give one query that only reads, such as SELECT, FROM or DESCRIBE. "
                "A PIVOT needs its IN list."
            )
        result = db.sql(query)
        # Python would need another package for times with a zone, so they stay text.
        columns = (
            f"#{n}::{str(kind).replace('TIMESTAMP WITH TIME ZONE', 'VARCHAR')}"
            if "TIMESTAMP WITH TIME ZONE" in str(kind)
            else f"#{n}"
            for n, kind in enumerate(result.types, 1)
        )
        return result.columns, result.project(", ".join(columns)).fetchall()
    except duckdb.Error as error:
        if ".parquet" in str(error) and ".parquet" not in query:
            raise
        raise UserError(str(error)) from None
