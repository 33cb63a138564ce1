"""The migration from store format 1 to format 2. The calls are rebuilt after it."""

import msgspec

from buddyledger.model.keys import key_of, request_key
from buddyledger.model.records import RESPONSE_IDS, Batch, Observation
from buddyledger.store import rows
from buddyledger.store.engine import Connection
from buddyledger.store.ledger import Ledger
from buddyledger.store.tables import inbox

_STEP = 10_000
# Format 1 took these clients' spans for any program's.
_CLIENT_SERVICES = ("claude-code", "gemini-cli", "qwen-code")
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
    # An observation has since gained fields that this format has no column for.
    held = {column[0] for column in db.execute("FROM observations").description} | {"counts"}
    later = "".join(f", NULL AS {n}" for n in Observation.__struct_fields__ if n not in held)
    for start in range(0, last, _STEP):
        within = f"arrival > {start} AND arrival <= {start + _STEP} ORDER BY arrival"
        if found := rows.select_observations(db, within, f"(SELECT *{later} FROM observations_1)"):
            for observation in found:
                observation.grain = "call"
            columns = rows.observation_columns(list(map(upgrade, found)))
            rows.insert(db, "observations", {n: v for n, v in columns.items() if n in held})
    _migrate_inbox(db)
    db.execute("DROP TABLE observations_1; DROP TABLE inbox_1")


def _migrate_inbox(db: Connection) -> None:
    number = 0
    for (old,) in db.execute("SELECT number FROM inbox_1 ORDER BY number").fetchall():
        (text,) = db.execute(f"SELECT batch FROM inbox_1 WHERE number = {old}").fetchall()[0]
        batch = msgspec.json.decode(text, type=Batch)
        batch.observations = list(map(upgrade, batch.observations))
        number = inbox.put(Ledger(db), number, batch)


def upgrade(observation: Observation) -> Observation:
    """Fill in the fields that format 2 added. In format 1, the source implied them."""
    observation.format = observation.source
    if observation.source == "response" or (observation.span or "").endswith(" inference"):
        _upgrade_other_program(observation)
    else:
        _upgrade_codebuddy(observation)
    return observation.seal()


def _upgrade_codebuddy(observation: Observation) -> None:
    observation.client = "codebuddy"
    if observation.source == "ide":
        observation.grain = "turn"
    elif observation.source == "trace":
        observation.family = key_of("trace", (observation.span or "").partition("/")[0])
        observation.doubt = "unpaired" if observation.product == "workbuddy" else None
    else:
        observation.id_kind = "codebuddy"
    names = (observation.path or "").replace("\\", "/").split("/")
    if observation.source == "transcript" and observation.path and "subagents" not in names:
        fork = names[-1].removesuffix(".jsonl")
        observation.copied_into = None if fork == observation.session_id else fork


def _upgrade_other_program(observation: Observation) -> None:
    if observation.call_key == request_key(observation.request_id or "", ""):
        observation.id_kind = RESPONSE_IDS
    if observation.source == "span":
        observation.format = f"span {observation.product}"
        if observation.product in _CLIENT_SERVICES:
            observation.client, observation.doubt = observation.product, "repeat"
            # Qwen Code's spans join their own calls, so one that joins none is a call of its own.
            scope = None if observation.product == "qwen-code" else observation.session_id
            observation.family = key_of("session", scope or observation.span)
