"""The lake's tables, and the views that make one row of a call that several hubs hold.

Each hub writes only rows under its own id, so hubs never wait for each other. Which row stands
for a call is decided when reading, so it does not depend on who wrote first.
"""

from collections.abc import Sequence

from buddyledger.store.engine import Connection, literal
from buddyledger.store.views import call_views

# The larger, the better the evidence. From the top bit down, in the manner of rules 4 and 6.
_MERIT = """
    (counted::BIGINT << 61)
    + ((total_tokens IS NOT NULL)::BIGINT << 60)
    + (("match" = 'remainder')::BIGINT << 59)
    + (CASE WHEN sources LIKE '%transcript%' OR sources LIKE '%response%' THEN 2
        WHEN sources LIKE '%trace%' THEN 1 ELSE 0 END::BIGINT << 57)
    + (CASE WHEN "match" = 'remainder' THEN 2147483647 - least(total_tokens, 2147483647)
        ELSE least(coalesce(total_tokens, 0), 2147483647) END << 26)
    + (list_count([
        duration_ms, first_token_ms, cache_read_tokens, cache_write_tokens, reasoning_tokens,
        sign(credits), sign(cost_points), len(user_id), len(project), len(attributes),
        len(generation_key)
    ]) << 22)
    + (fingerprint & 4194303)
"""
# Every query reads these narrow columns of the whole lake, and the others only for its range.
_RECONCILED = """
    SELECT own.* EXCLUDE (fingerprint, merit, identity, generation)
    FROM hub_calls AS own ANTI JOIN (
        SELECT identity, merit, rowid AS position FROM hub_calls
        UNION ALL
        SELECT generation, 1::BIGINT << 62, 0 FROM hub_calls WHERE generation IS NOT NULL
    ) AS rival ON own.identity = rival.identity
        AND (own.merit, own.rowid) < (rival.merit, rival.position)
"""
_DIAGNOSTICS = """
    SELECT code, NULL::VARCHAR AS path, NULL::BIGINT AS line, message, hub
    FROM (SELECT *, unnest(range(times)) FROM hub_diagnostics)
"""


def fingerprinted(file: str) -> str:
    """A published file's calls, each with a number that changes whenever any column does."""
    calls = f"read_parquet({literal(file)}, hive_partitioning = false)"
    return f"SELECT *, (hash(*COLUMNS(*)) >> 1)::BIGINT AS fingerprint FROM {calls}"


def lake_rows(calls: str, hub: str) -> str:
    """Fingerprinted calls as rows of `hub_calls`."""
    return f"""
        SELECT *, {literal(hub)} AS hub, ({_MERIT})::BIGINT AS merit,
            md5(call_id)::UUID AS identity,
            CASE WHEN counted THEN md5(generation_key)::UUID END AS generation
        FROM ({calls})
    """


def prepare(db: Connection, sample: str, attributes: Sequence[str]) -> None:
    """Create what is missing. `sample` is any published file of calls. `lake` must be in use."""
    if not is_prepared(db):
        db.begin()
        _create_tables(db, sample)
        db.execute(call_views("reconciled", attributes))
        db.commit()
    columns = [row[0] for row in db.execute("DESCRIBE calls").fetchall()]
    # Hubs may keep different attributes, and none takes away another's column.
    present = columns[columns.index("output_tokens_per_second") + 1 :]
    if added := [name for name in attributes if name.lower() not in map(str.lower, present)]:
        db.execute(call_views("reconciled", present + added))


def is_prepared(db: Connection) -> bool:
    query = "FROM duckdb_views() WHERE database_name = 'lake' AND view_name = 'calls'"
    return bool(db.execute(query).fetchall())


def _create_tables(db: Connection, sample: str) -> None:
    # Upkeep may join all of a partition's files, so a day is the most that it rewrites at once.
    db.execute(f"""
        CREATE TABLE hub_calls AS {lake_rows(fingerprinted(sample), "")} LIMIT 0;
        ALTER TABLE hub_calls SET PARTITIONED BY
            (hub, year(started_at), month(started_at), day(started_at));
        CREATE TABLE hub_diagnostics (hub VARCHAR, code VARCHAR, message VARCHAR, times BIGINT);
        ALTER TABLE hub_diagnostics SET PARTITIONED BY (hub);
        CREATE TABLE syncs (hub VARCHAR, part VARCHAR, signature VARCHAR, synced_at TIMESTAMP);
        CREATE VIEW reconciled AS {_RECONCILED};
        CREATE VIEW diagnostics AS {_DIAGNOSTICS};
        CALL lake.set_option('parquet_compression', 'zstd');
    """)
