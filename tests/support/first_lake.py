"""A hub of release 0.1.0, as far as the lake can tell: its columns, its rows and its views."""

from buddyledger.exporter.lake.connection import attached
from buddyledger.exporter.lake.schema import schema_of
from buddyledger.store.machine import machine_id

COLUMNS = """
    call_id VARCHAR, request_id VARCHAR, started_at TIMESTAMP, duration_ms BIGINT,
    first_token_ms BIGINT, status VARCHAR, product VARCHAR, host_app VARCHAR, model VARCHAR,
    requested_model VARCHAR, provider VARCHAR, session_id VARCHAR, turn_id VARCHAR,
    agent VARCHAR, purpose VARCHAR, project VARCHAR, user_id VARCHAR, machine VARCHAR,
    attributes VARCHAR, input_tokens BIGINT, output_tokens BIGINT, total_tokens BIGINT,
    uncached_tokens BIGINT, cache_read_tokens BIGINT, cache_write_tokens BIGINT,
    cache_write_1h_tokens BIGINT, input_audio_tokens BIGINT, reasoning_tokens BIGINT,
    output_audio_tokens BIGINT, accepted_prediction_tokens BIGINT,
    rejected_prediction_tokens BIGINT, credits DECIMAL(18,6), grain VARCHAR, sources VARCHAR,
    "match" VARCHAR, conflict BOOLEAN, claimed_tokens BIGINT, call_key VARCHAR,
    generation_key VARCHAR, counted BOOLEAN, cost_points DECIMAL(18,6),
    uncached_points DECIMAL(18,6), cache_read_points DECIMAL(18,6),
    cache_write_points DECIMAL(18,6), output_points DECIMAL(18,6),
    input_audio_points DECIMAL(18,6), reasoning_points DECIMAL(18,6),
    output_audio_points DECIMAL(18,6), saved_points DECIMAL(18,6)
"""
_TABLES = f"""
    CREATE TABLE own_calls (
        {COLUMNS}, fingerprint BIGINT, hub VARCHAR, merit BIGINT, identity UUID, generation UUID
    );
    ALTER TABLE own_calls SET PARTITIONED BY (year(started_at), month(started_at), day(started_at));
    CREATE TABLE own_diagnostics (hub VARCHAR, code VARCHAR, message VARCHAR, times BIGINT);
    CREATE TABLE syncs (hub VARCHAR, part VARCHAR, signature VARCHAR, synced_at TIMESTAMP)
"""
_UNIONS = {
    "hub_calls": "SELECT *, rowid + ({number}::BIGINT << 44) AS position FROM {schema}.own_calls",
    "diagnostics": """SELECT code, NULL::VARCHAR AS path, NULL::BIGINT AS line, message, hub
        FROM (SELECT *, unnest(range(times)) FROM {schema}.own_diagnostics)""",
    "hubs": "SELECT hub, max(synced_at) AS synced_at FROM {schema}.syncs GROUP BY hub",
}
_VIEWS = """
    CREATE OR REPLACE VIEW reconciled AS
    SELECT own.* EXCLUDE (fingerprint, merit, position, identity, generation)
    FROM lake.main.hub_calls AS own ANTI JOIN (
        SELECT identity, merit, position FROM lake.main.hub_calls
        UNION ALL
        SELECT generation, 1::BIGINT << 62, 0 FROM lake.main.hub_calls WHERE generation IS NOT NULL
    ) AS rival ON own.identity = rival.identity
        AND (own.merit, own.position) < (rival.merit, rival.position);
    CREATE OR REPLACE VIEW calls AS FROM lake.main.reconciled WHERE counted;
    CREATE OR REPLACE VIEW uncounted AS FROM lake.main.reconciled WHERE NOT counted
"""


def join(lake, hub):
    """Its first round, with the calls that `hub` has published. It rewrites every view."""
    machine = machine_id(hub.data)
    names = ", ".join(column.split()[0] for column in COLUMNS.replace("(18,6)", "").split(","))
    with attached(lake.location(), writing=True) as db:
        db.execute(f"CREATE SCHEMA lake.{schema_of(machine)}; USE lake.{schema_of(machine)}")
        db.execute(_TABLES)
        db.execute(f"""
            INSERT INTO own_calls
            SELECT *, (hash(*COLUMNS(*)) >> 1)::BIGINT, '{machine}', 1::BIGINT << 61,
                md5(call_id)::UUID, md5(generation_key)::UUID
            FROM (SELECT {names} FROM '{hub.data}/published/calls-*.parquet');
            USE lake.main
        """)
        query = "SELECT schema_name FROM duckdb_schemas() WHERE schema_name LIKE 'hub%' ORDER BY 1"
        schemas = [f"lake.{name}" for (name,) in db.execute(query).fetchall()]
        for name, part in _UNIONS.items():
            parts = (part.format(number=n, schema=schema) for n, schema in enumerate(schemas))
            db.execute(f"CREATE OR REPLACE VIEW {name} AS {' UNION ALL BY NAME '.join(parts)}")
        db.execute(_VIEWS)
