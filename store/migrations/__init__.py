"""The ledger's formats. Every released one opens whole, and keeps its calls' ids.

A new ledger goes through every migration too. A released migration never changes: add another.
"""

from collections.abc import Callable

from buddyledger.store.engine import Connection
from buddyledger.store.migrations import format1, format2, format3

MIGRATIONS: list[str | Callable[[Connection], None]] = [
    format1.TABLES,
    format2.migrate,
    format3.migrate,
]


def stored_version(db: Connection) -> int:
    (version,) = db.execute("SELECT version FROM ledger.schema_version").fetchall()[0]
    return int(version)


def migrate(db: Connection, version: int) -> None:
    """Bring a ledger from `version` to the current one, wholly or not at all."""
    db.begin()
    for migration in MIGRATIONS[version:]:
        if callable(migration):
            migration(db)
        else:
            db.execute(migration)
    db.execute(f"CREATE OR REPLACE TABLE schema_version AS SELECT {len(MIGRATIONS)} AS version")
    db.commit()
