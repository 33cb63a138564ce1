"""A hub's tables in the lake, which have the columns that it publishes.

Each hub has a schema of its own: in one table, DuckLake takes one hub's insert and another's delete
for a conflict.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from buddyledger.exporter.lake import views
from buddyledger.exporter.model_names import without_folders
from buddyledger.model.keys import key_of
from buddyledger.store.engine import Connection, identifier, literal, literals
from buddyledger.store.withheld import Withheld

_MODEL_COLUMNS = ("model", "requested_model")
# Ranks the hubs' rows of one call: the largest is shown. The criteria go from the top bit down,
# and follow rules 4 and 6 of docs/reconciliation.md.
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
        len(generation_key), len(paired_keys)
    ]) << 22)
    + (fingerprint & 4194303)
"""


def schema_of(hub: str) -> str:
    return f"hub_{key_of(hub)[:12]}"


def models_named_by_path(db: Connection, file: str) -> dict[str, str | None]:
    """Maps each model name in a published file that is a path to its name without folders."""
    names = db.execute(f"""
        SELECT DISTINCT unnest([{", ".join(_MODEL_COLUMNS)}])
        FROM read_parquet({literal(file)}, hive_partitioning = false)
    """).fetchall()
    return {name: short for (name,) in names if (short := without_folders(name)) != name}


class Sharing(NamedTuple):
    """SQL conditions for the published calls that go to the lake, and those that lose a branch."""

    is_shared: str
    hides_branch: str

    @classmethod
    def of(cls, hub: str, withheld: Withheld) -> "Sharing":
        """Only the hub's own use is withheld, and not what others have sent to it."""
        # No sender's call has a folder. An imported or restored one may name another machine.
        own = f"(machine IS NOT DISTINCT FROM {literal(hub)} OR folder IS NOT NULL)"
        return cls(f"NOT ({own} AND {withheld.stays()})", f"{own} AND {withheld.branches}")


def fingerprinted(
    file: str, renamed_models: Mapping[str, str | None] = {}, sharing: Sharing | None = None
) -> str:
    """A published file's calls, each with a number that changes whenever any column does."""
    # Projects of one name are published with their parent folders, which stay on the machine.
    replaced = ["split_part(project, '/', -1) AS project"]
    if sharing:
        replaced.append(f"if({sharing.hides_branch}, NULL, branch) AS branch")
    if cases := " ".join(
        f"WHEN {literal(name)} THEN nullif({literal(short or '')}, '')"
        for name, short in renamed_models.items()
    ):
        replaced += [
            f"CASE {column} {cases} ELSE {column} END AS {column}" for column in _MODEL_COLUMNS
        ]
    calls = f"""(
        SELECT COLUMNS(lambda name: name NOT IN ({literals(views.LOCAL_COLUMNS)})) FROM (
            SELECT * REPLACE ({", ".join(replaced)})
            FROM read_parquet({literal(file)}, hive_partitioning = false)
            WHERE {sharing.is_shared if sharing else "true"}
        )
    )"""
    return f"SELECT *, (hash(*COLUMNS(*)) >> 1)::BIGINT AS fingerprint FROM {calls}"


def lake_rows(calls: str, hub: str) -> str:
    """Fingerprinted calls as rows of `own_calls`."""
    # Just after an upgrade the files may still be those of the first release, without paired_keys.
    return f"""
        SELECT *, {literal(hub)} AS hub, ({_MERIT})::BIGINT AS merit,
            md5(call_id)::UUID AS identity,
            CASE WHEN counted THEN md5(generation_key)::UUID END AS generation,
            CASE WHEN counted AND paired_keys <> coalesce(generation_key, '') THEN [
                md5(key)::UUID FOR key IN string_split(paired_keys, ' ')
                IF key IS DISTINCT FROM generation_key
            ] END AS paired
        FROM ({calls} UNION ALL BY NAME SELECT NULL::VARCHAR AS paired_keys WHERE false)
    """


def prepare(db: Connection, hub: str, sample: str, attributes: Sequence[str]) -> None:
    """Create what is missing, and use the hub's schema. `sample` is any published file of calls."""
    db.execute("USE lake.main")
    if schema_of(hub) not in _schemas(db):
        _create_tables(db, schema_of(hub), sample)
    db.begin()
    _add_columns(db, schema_of(hub), sample)
    views.update(db, _schemas(db), attributes)
    db.commit()
    db.execute(f"USE lake.{schema_of(hub)}")


def columns_of(db: Connection, query: str) -> dict[str, str]:
    """The types of a query's columns, by name."""
    return {name: kind for name, kind, *_ in db.execute(f"DESCRIBE {query}").fetchall()}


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


def _add_columns(db: Connection, schema: str, sample: str) -> None:
    """Add newly published columns. None is dropped: a hub may go back to an older release."""
    held = columns_of(db, f"FROM {schema}.own_calls")
    for name, kind in columns_of(db, lake_rows(fingerprinted(sample), "")).items():
        if name not in held:
            db.execute(f"ALTER TABLE {schema}.own_calls ADD COLUMN {identifier(name)} {kind}")
