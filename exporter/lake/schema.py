"""The lake's tables, and the views that make one row of a call that several hubs hold.

Each hub has a schema of its own: in one table, DuckLake takes one hub's insert and another's delete
for a conflict. Which row stands for a call is decided when reading, whoever wrote first.
"""

import re
from collections.abc import Sequence

from buddyledger.store.engine import Connection, literal
from buddyledger.store.views import call_views
from buddyledger.usage.fields import key_of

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
    SELECT own.* EXCLUDE (fingerprint, merit, position, identity, generation)
    FROM lake.main.hub_calls AS own ANTI JOIN (
        SELECT identity, merit, position FROM lake.main.hub_calls
        UNION ALL
        SELECT generation, 1::BIGINT << 62, 0
        FROM lake.main.hub_calls WHERE generation IS NOT NULL
    ) AS rival ON own.identity = rival.identity
        AND (own.merit, own.position) < (rival.merit, rival.position)
"""
# Each of these views joins one query of every hub. `position` tells equal rows apart.
_UNIONS = {
    "hub_calls": "SELECT *, rowid + ({number}::BIGINT << 44) AS position FROM {schema}.own_calls",
    "diagnostics": """SELECT code, NULL::VARCHAR AS path, NULL::BIGINT AS line, message, hub
        FROM (SELECT *, unnest(range(times)) FROM {schema}.own_diagnostics)""",
    "hubs": "SELECT hub, max(synced_at) AS synced_at FROM {schema}.syncs GROUP BY hub",
}


def schema_of(hub: str) -> str:
    return f"hub_{key_of(hub)[:12]}"


def fingerprinted(file: str) -> str:
    """A published file's calls, each with a number that changes whenever any column does."""
    calls = f"read_parquet({literal(file)}, hive_partitioning = false)"
    return f"SELECT *, (hash(*COLUMNS(*)) >> 1)::BIGINT AS fingerprint FROM {calls}"


def lake_rows(calls: str, hub: str) -> str:
    """Fingerprinted calls as rows of `own_calls`."""
    return f"""
        SELECT *, {literal(hub)} AS hub, ({_MERIT})::BIGINT AS merit,
            md5(call_id)::UUID AS identity,
            CASE WHEN counted THEN md5(generation_key)::UUID END AS generation
        FROM ({calls})
    """


def prepare(db: Connection, hub: str, sample: str, attributes: Sequence[str]) -> None:
    """Create what is missing, and use the hub's schema. `sample` is any published file of calls."""
    db.execute("USE lake.main")
    if schema_of(hub) not in _schemas(db):
        _create_tables(db, schema_of(hub), sample)
    db.begin()
    _update_views(db, attributes)
    db.commit()
    db.execute(f"USE lake.{schema_of(hub)}")


def views(db: Connection) -> dict[str, str]:
    """Their SQL by name. There are none until a hub has published."""
    query = "SELECT view_name, sql FROM duckdb_views() WHERE database_name = 'lake'"
    return dict(db.execute(query).fetchall())


def _schemas(db: Connection) -> list[str]:
    query = """SELECT schema_name FROM duckdb_schemas()
        WHERE database_name = 'lake' AND schema_name SIMILAR TO 'hub_[0-9a-f]{12}' ORDER BY 1"""
    return [name for (name,) in db.execute(query).fetchall()]


def _create_tables(db: Connection, schema: str, sample: str) -> None:
    # Upkeep may join all of a partition's files, so a day is the most that it rewrites at once.
    db.execute(f"""
        CALL lake.set_option('parquet_compression', 'zstd');
        BEGIN;
        CREATE SCHEMA {schema};
        CREATE TABLE {schema}.own_calls AS {lake_rows(fingerprinted(sample), "")} LIMIT 0;
        ALTER TABLE {schema}.own_calls
            SET PARTITIONED BY (year(started_at), month(started_at), day(started_at));
        CREATE TABLE {schema}.own_diagnostics
            (hub VARCHAR, code VARCHAR, message VARCHAR, times BIGINT);
        CREATE TABLE {schema}.syncs
            (hub VARCHAR, part VARCHAR, signature VARCHAR, synced_at TIMESTAMP);
        COMMIT
    """)


def _update_views(db: Connection, attributes: Sequence[str]) -> None:
    schemas, existing = _schemas(db), views(db)
    kept = []
    if "calls" in existing:
        # Hubs may keep different attributes, and none takes away another's column.
        kept = re.findall(r"json_extract_string\(\W?attributes\W?, '/(.+?)'\)", existing["calls"])
    added = [name for name in attributes if name.lower() not in map(str.lower, kept)]
    if re.findall(r"hub_[0-9a-f]{12}", existing.get("hub_calls", "")) == schemas and not added:
        return
    for name, query in _UNIONS.items():
        parts = (query.format(number=n, schema=f"lake.{s}") for n, s in enumerate(schemas))
        db.execute(f"CREATE OR REPLACE VIEW {name} AS {' UNION ALL BY NAME '.join(parts)}")
    db.execute(f"CREATE OR REPLACE VIEW reconciled AS {_RECONCILED}")
    db.execute(call_views("lake.main.reconciled", kept + added))
