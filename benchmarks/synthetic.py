"""A large store, made in SQL: a transcript line and a span for every call, over 180 days."""

import time
from collections.abc import Callable
from pathlib import Path

from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.dedupe import Joined
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import number_of, turn_lookup_of
from buddyledger.pipeline.pipeline import Pipeline
from buddyledger.store import rows
from buddyledger.store.engine import Connection, literals
from buddyledger.store.opening import open_ledger
from buddyledger.store.search.candidates import Candidates
from buddyledger.store.tables.sessions import session_lookup
from support.observations import observed

DAYS = 180
MODELS = ("deepseek-v4-flash", "kimi-k2.5", "glm-5.1", "hy3", "claude-sonnet-4-5")
_SOURCES = (("transcript", "a file"), ("span", None))
_STEP = 500_000
_LABELS = (
    "request_id, product, model, requested_model, session_id, turn_id, agent, project, machine"
)
_DETAILS = "cache_read_tokens, cache_write_tokens, reasoning_tokens, credits, purpose"


def fill(data_dir: Path, calls: int) -> None:
    prepare_folder(data_dir)
    ledger = open_ledger(data_dir, 4096)
    pipeline = Pipeline(Settings(data_dir=str(data_dir)).pipeline_config(), ledger)
    pipeline.catch_up()
    # One real call, for the pairing class that the others are stored under.
    with ledger.transaction():
        both = [observed("a", source=s, session_id="s", file_key=key) for s, key in _SOURCES]
        Candidates(ledger).replace(set(), Joined(both, pipeline.config.policy).candidates)
        ledger.db.execute("DELETE FROM candidates")
    first = int(time.time() * 1000) - DAYS * DAY_MS
    for start in range(0, calls, _STEP):
        ledger.db.execute(_step_sql(start, min(start + _STEP, calls), first, DAYS * DAY_MS / calls))
        _add_number(ledger.db, "session_lookup", "session_id", lambda s: session_lookup(None, s))
        _add_number(ledger.db, "session_number", "session_id", number_of)
        _add_number(ledger.db, "machine_number", "machine", number_of)
        _add_number(ledger.db, "turn_lookup", "turn_id", turn_lookup_of)
        ledger.db.execute(_INSERTS)
    ledger.db.execute(f"""
        INSERT INTO days SELECT epoch_ms(observed_at) // {DAY_MS}, 'synthetic', count(*)
        FROM observations GROUP BY 1;
        UPDATE last_arrival SET number = {2 * calls};
        INSERT INTO sessions (lookup, first_day, last_day, placed_at, project, folder)
        SELECT session_lookup, epoch_ms(min(started_at)) // {DAY_MS} - 1,
            epoch_ms(max(started_at)) // {DAY_MS} + 1, epoch_ms(min(started_at)), min(project), ''
        FROM calls GROUP BY 1
    """)
    pipeline.publish()
    ledger.close()


def _add_number(db: Connection, name: str, of: str, number: Callable[[str], int | None]) -> None:
    """The store's hashes, which SQL does not have."""
    labels = [label for (label,) in db.execute(f"SELECT DISTINCT {of} FROM step").fetchall()]
    with rows.as_table(db, {of: labels, name: list(map(number, labels))}):
        db.execute(
            f"CREATE OR REPLACE TEMP TABLE step AS FROM step JOIN batch USING ({of}) ORDER BY n"
        )


def _step_sql(start: int, end: int, first_ms: int, spacing_ms: float) -> str:
    return f"""
        CREATE OR REPLACE TEMP TABLE step AS SELECT n,
            md5('request' || n) AS request_id, md5('key' || n)[:24] AS call_key,
            ('0x' || call_key[:15])::BIGINT AS lookup,
            epoch_ms({first_ms} + (n * {spacing_ms}::DOUBLE)::BIGINT) AS started_at,
            (2000 + hash(n, 1) % 20000)::BIGINT AS duration_ms,
            (200 + hash(n, 2) % 1500)::BIGINT AS first_token_ms,
            n // 1000 * 10 + n % 10 AS session, md5('session' || session) AS session_id,
            md5('turn' || session || ' ' || n // 100) AS turn_id,
            [{literals(MODELS)}][(1 + hash(session) % {len(MODELS)})::BIGINT] AS model,
            model AS requested_model, 'codebuddy' AS product, 'cli' AS agent,
            'app-' || hash(session, 1) % 40 AS project,
            'dev-' || hash(session, 2) % 200 AS user_id, md5(user_id)[:12] AS machine,
            if(hash(n, 3) % 8 = 0, 'subagent', 'main') AS purpose,
            (8000 + hash(n, 4) % 120000)::BIGINT AS input_tokens,
            (100 + hash(n, 5) % 2000)::BIGINT AS output_tokens,
            input_tokens * (hash(n, 6) % 100)::BIGINT // 100 AS cache_read_tokens,
            0 AS cache_write_tokens, output_tokens // 3 AS reasoning_tokens,
            hash(n, 7) % 900 / 100 AS credits
        FROM range({start}, {end}) AS numbers(n)
    """


# As in `rows.insert`, the limit makes DuckDB append on one thread, in whole row groups.
_INSERTS = f"""
    INSERT INTO calls BY NAME
    SELECT * EXCLUDE (n, session, session_number, machine_number, turn_lookup),
        call_key AS call_id,
        'ok' AS status, 'call' AS grain, 'span+transcript' AS sources, 'id' AS "match",
        false AS conflict, 2 * (input_tokens + output_tokens) AS claimed_tokens,
        true AS counted, false AS time_guessed, 2 * n + 2 AS revised
    FROM step LIMIT 100%;

    INSERT INTO candidates BY NAME SELECT lookup, 0 AS sender, lookup AS lead,
        (SELECT id FROM pairing_classes) AS pairing_class, input_tokens, output_tokens,
        epoch_ms(started_at) AS start_ms, start_ms + duration_ms AS end_ms,
        session_number AS session, machine_number AS machine
    FROM step LIMIT 100%;

    INSERT INTO observations BY NAME FROM (
        SELECT {_LABELS}, {_DETAILS}, md5(session_id)[:24] AS file_key, n % 1000 AS line,
            '/home/dev/.codebuddy/projects/' || session_id || '.jsonl' AS path,
            'transcript' AS source, 2 * n + 1 AS arrival, call_key, lookup, input_tokens,
            output_tokens, turn_lookup, started_at AS observed_at
        FROM step
        UNION ALL BY NAME
        SELECT {_LABELS}, user_id, started_at, first_token_ms, 'ok' AS status,
            started_at + to_milliseconds(duration_ms) AS ended_at,
            turn_id || '/' || call_key[:16] || ' stream' AS span,
            'span' AS source, 2 * n + 2 AS arrival, call_key, lookup, input_tokens,
            output_tokens, turn_lookup, started_at AS observed_at
        FROM step
    ) SELECT *, md5('observation' || arrival)[:24] AS observation_id, 0 AS revision,
        false AS forwarded, 'codebuddy' AS client, source AS format, 'codebuddy' AS id_kind,
        'call' AS grain
    ORDER BY arrival LIMIT 100%
"""
