"""Store format 1: the tables of an empty ledger."""

_COUNTS = """
    input_tokens BIGINT, output_tokens BIGINT, cache_read_tokens BIGINT, cache_write_tokens BIGINT,
    cache_write_1h_tokens BIGINT, input_audio_tokens BIGINT, reasoning_tokens BIGINT,
    output_audio_tokens BIGINT, accepted_prediction_tokens BIGINT, rejected_prediction_tokens BIGINT
"""
_LABELS = """
    request_id VARCHAR, product VARCHAR, host_app VARCHAR, model VARCHAR, requested_model VARCHAR,
    provider VARCHAR, session_id VARCHAR, turn_id VARCHAR, agent VARCHAR, purpose VARCHAR,
    project VARCHAR, user_id VARCHAR, machine VARCHAR, attributes VARCHAR
"""

# The large tables have no index, which would cost more memory than the whole sidecar. They are
# searched by scanning `lookup`, the first 60 bits of the call key.
TABLES = f"""
    CREATE TABLE facts (name VARCHAR, value VARCHAR);
    CREATE TABLE inbox (number BIGINT, batch VARCHAR);
    CREATE TABLE observations (
        observation_id VARCHAR, source VARCHAR, call_key VARCHAR, observed_at TIMESTAMP,
        {_LABELS}, {_COUNTS}, reported_total BIGINT, credits DECIMAL(18, 6),
        started_at TIMESTAMP, ended_at TIMESTAMP, first_token_ms BIGINT, status VARCHAR,
        span VARCHAR, path VARCHAR, line BIGINT, file_key VARCHAR, revision BIGINT,
        sender VARCHAR, arrival BIGINT, forwarded BOOLEAN, lookup BIGINT, turn_lookup BIGINT
    );
    CREATE TABLE calls (
        call_id VARCHAR, started_at TIMESTAMP, duration_ms BIGINT, first_token_ms BIGINT,
        status VARCHAR, {_LABELS}, {_COUNTS}, credits DECIMAL(18, 6),
        grain VARCHAR, sources VARCHAR, "match" VARCHAR, conflict BOOLEAN, claimed_tokens BIGINT,
        call_key VARCHAR, generation_key VARCHAR, counted BOOLEAN, lookup BIGINT, revised BIGINT
    );
    CREATE TABLE diagnostics (code VARCHAR, path VARCHAR, line BIGINT, message VARCHAR);
    CREATE TABLE cursors (
        path VARCHAR, stamp VARCHAR, position BIGINT, line BIGINT, fingerprint VARCHAR,
        revision BIGINT, memory VARCHAR, kind VARCHAR, moves BIGINT
    );
    CREATE TABLE forwarded (route BIGINT, lookup BIGINT, alone BOOLEAN);
    CREATE TABLE days (day INTEGER, stamp VARCHAR, observations BIGINT);
    CREATE TABLE rates (
        model VARCHAR, provider VARCHAR, source VARCHAR, from_day BIGINT, until_day BIGINT,
        from_second BIGINT, until_second BIGINT, above_input BIGINT, up_to_input BIGINT,
        input DOUBLE, cache_read DOUBLE, cache_write DOUBLE, cache_write_1h DOUBLE,
        input_audio DOUBLE, output DOUBLE, reasoning DOUBLE, output_audio DOUBLE, request DOUBLE
    );
"""
