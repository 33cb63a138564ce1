"""The migration from store format 2 to format 3. The calls are rebuilt after it."""

from contextlib import suppress
from pathlib import Path

import msgspec

from buddyledger.store import layout
from buddyledger.store.engine import Connection, literals

# A default must be a constant. DuckDB 1.5 takes a bare `false` for an expression and updates the
# rows, after which the same transaction cannot alter their table again.
_DETAILS = {
    "time_guessed": "BOOLEAN DEFAULT 'false'",
    **dict.fromkeys(("tier", "region"), "VARCHAR"),
    "searches": "BIGINT",
    "branch": "VARCHAR",
}
_NEW_COLUMNS = {
    "observations": _DETAILS | {"unowned": "BOOLEAN DEFAULT 'false'"},
    "calls": _DETAILS,
    "rates": {
        "search": "DOUBLE",
        **dict.fromkeys(("tier", "region"), "VARCHAR"),
        **dict.fromkeys(("from_weekday", "until_weekday"), "BIGINT"),
    },
    "cursors": {"reader_version": "BIGINT DEFAULT 1"},
    "folders": {"repository": "VARCHAR"},
    "streams": {"version": "VARCHAR", "products": "VARCHAR"},  # The sending sidecar's.
}
# Format 2 noted a guessed time only in a diagnostic. A new arrival number tells the hub of it too.
_GUESSED_TIMES = """
    CREATE TEMP TABLE guessed AS
    SELECT arrival AS old, (FROM last_arrival) + row_number() OVER (ORDER BY arrival) AS new
    FROM observations SEMI JOIN (
        FROM diagnostics WHERE code = 'bad_detail' AND starts_with(message, 'timestamp is not')
    ) USING (path, line) WHERE started_at IS NULL AND file_key IS NOT NULL AND sender IS NULL;
    UPDATE observations SET time_guessed = true, arrival = new FROM guessed WHERE arrival = old;
    UPDATE last_arrival SET number = number + (SELECT count(*) FROM guessed);
    DROP TABLE guessed;
"""
_CHANGES = """
    ALTER TABLE tombstones ALTER machine TYPE VARCHAR USING coalesce(lower(hex(machine)), '');
    ALTER TABLE tombstones RENAME machine TO machines;
    ALTER TABLE days RENAME stamp TO version;
    ALTER TABLE candidates RENAME standing TO pairing_class;
    ALTER TABLE standings RENAME standing TO definition;
    ALTER TABLE standings RENAME TO pairing_classes;
    CREATE TABLE subscription_windows (
        product VARCHAR, subscription VARCHAR, name VARCHAR, minutes BIGINT, used_percent DOUBLE,
        resets_ms BIGINT, read_ms BIGINT
    );
"""


class _Token(msgspec.Struct):
    scope: str
    user: str


def migrate(db: Connection) -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name, kind in columns.items():
            db.execute(f"ALTER TABLE {table} ADD COLUMN {name} {kind}")
    db.execute(_CHANGES)
    db.execute(_GUESSED_TIMES)
    _mark_unowned(db)


def _mark_unowned(db: Connection) -> None:
    """Mark the records that a relay sent, which format 2 did not note.

    They show by a sender who has no token, since only a relay can name such a user.
    """
    query = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
    tokens: list[_Token] = []
    with suppress(OSError, ValueError):
        path = Path(db.execute(query).fetchall()[0][0]).with_name(layout.TOKENS)
        tokens = msgspec.json.decode(path.read_bytes(), type=list[_Token])
    if relays := [token.user for token in tokens if token.scope == "relay"]:
        known = ["", *(token.user for token in tokens if token.scope != "relay")]
        db.execute(f"""
            UPDATE observations SET unowned = true WHERE sender NOT IN ({literals(known)})
                AND (NOT forwarded OR sender IN ({literals(relays)}))
        """)
