"""The migration from store format 1 to format 2. The calls are rebuilt after it."""

import msgspec

from buddyledger.model import format1
from buddyledger.model.records import Batch
from buddyledger.store import rows
from buddyledger.store.engine import Connection
from buddyledger.store.ledger import Ledger
from buddyledger.store.tables import inbox

_STEP = 10_000
_NEW_COLUMNS = {
    "observations": (
        *("client", "format", "id_kind", "grain", "thread_id", "copied_into", "family", "doubt"),
        *("folder", "tools"),
    ),
    "calls": ("thread_id", "folder", "tools", "sender", "paired_keys", "left_out"),
}
# Every file is read once more, for what format 1 did not keep or could not read.
_TABLES = """
    ALTER TABLE calls ADD COLUMN session_lookup BIGINT;
    CREATE TABLE last_arrival AS SELECT coalesce(max(arrival), 0)::BIGINT AS number
        FROM observations;
    CREATE TABLE candidates (
        lookup BIGINT, sender BIGINT, lead BIGINT, standing BIGINT, input_tokens BIGINT,
        output_tokens BIGINT, start_ms BIGINT, end_ms BIGINT, session BIGINT, machine BIGINT,
        family BIGINT, rule BIGINT, distance_ms BIGINT
    );
    CREATE TABLE standings (id BIGINT, standing VARCHAR);
    CREATE TABLE sessions (
        lookup BIGINT, first_day BIGINT, last_day BIGINT, placed_at BIGINT, project VARCHAR,
        folder VARCHAR
    );
    CREATE TABLE folders (folder VARCHAR, project VARCHAR);
    CREATE TABLE forgotten_keys (
        lookup BIGINT, sender BIGINT, day BIGINT, product BIGINT, claim BIGINT
    );
    CREATE TABLE forgotten_days (day BIGINT, keys BIGINT);
    CREATE TABLE tombstones (
        lookup BIGINT, sender BIGINT, kind VARCHAR, input_tokens BIGINT, output_tokens BIGINT,
        start_ms BIGINT, end_ms BIGINT, timed BOOLEAN, machine BIGINT, sessions VARCHAR,
        models VARCHAR, turns VARCHAR, turn_lookup BIGINT, share VARCHAR
    );
    CREATE TABLE contacts (user_id VARCHAR, heard_ms BIGINT);
    CREATE TABLE streams (
        lookup BIGINT, number BIGINT, machine VARCHAR, user_id VARCHAR, held VARCHAR,
        heard_ms BIGINT
    );
    ALTER TABLE cursors RENAME TO cursors_1;
    CREATE TABLE cursors AS SELECT path, '' AS stamp, 0::BIGINT AS position, 0::BIGINT AS line,
        '' AS fingerprint, revision + 1 AS revision, '' AS memory, kind FROM cursors_1;
    DROP TABLE cursors_1;
    ALTER TABLE inbox RENAME TO inbox_1;
    CREATE TABLE inbox (number BIGINT, records BIGINT, batch VARCHAR);
    ALTER TABLE observations RENAME TO observations_1;
    CREATE TABLE observations AS FROM observations_1 LIMIT 0;
"""


def migrate(db: Connection) -> None:
    for table, names in _NEW_COLUMNS.items():
        for name in names:
            db.execute(f"ALTER TABLE {table} ADD COLUMN {name} VARCHAR")
    db.execute(_TABLES)
    (last,) = db.execute("FROM last_arrival").fetchall()[0]
    for start in range(0, last, _STEP):
        within = f"arrival > {start} AND arrival <= {start + _STEP} ORDER BY arrival"
        if found := rows.select_observations(db, within, "observations_1"):
            for observation in found:
                observation.grain = "call"
            rows.insert_observations(db, list(map(format1.upgrade, found)))
    _migrate_inbox(db)
    db.execute("DROP TABLE observations_1; DROP TABLE inbox_1")


def _migrate_inbox(db: Connection) -> None:
    number = 0
    for (old,) in db.execute("SELECT number FROM inbox_1 ORDER BY number").fetchall():
        (text,) = db.execute(f"SELECT batch FROM inbox_1 WHERE number = {old}").fetchall()[0]
        batch = msgspec.json.decode(text, type=Batch)
        batch.observations = list(map(format1.upgrade, batch.observations))
        number = inbox.put(Ledger(db), number, batch)
