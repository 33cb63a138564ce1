"""Brings one hub's rows in the lake up to date with its published files.

A part and the note of its signature are one transaction, so a round may die at any line. Only the
rows that differ are written.
"""

import glob
import time
from datetime import date, timedelta
from pathlib import Path

from buddyledger.exporter.lake import schema
from buddyledger.model.keys import key_of
from buddyledger.store.engine import Connection, literal, literals
from buddyledger.store.published import periods
from buddyledger.store.published.manifest import FORGOTTEN, Manifest
from buddyledger.store.withheld import Withheld

# A round starts no part after this long, so that filling in the past does not hold up today.
ROUND_SECONDS = 120
# Bounds the memory that writing takes, and what upkeep rewrites for a few revised calls.
CALLS_A_FILE = 100_000
# A note in `syncs` which says that files still hold the deleted rows of forgotten calls.
PURGE = "purge"
NOW = "make_timestamp(epoch_us(now()))"


def signatures(manifest: Manifest) -> dict[str, str]:
    """The signatures of the parts that go to the lake, with the newest calls first."""
    calls = [key for key in manifest.parts if key.startswith("calls-") and key != "calls-none"]
    keys = [*sorted(calls, reverse=True), "diagnostics"]
    return {key: manifest.parts[key].signature for key in keys}


def sync(
    db: Connection,
    published: Path,
    hub: str,
    attributes: tuple[str, ...],
    withheld: Withheld,
) -> bool:
    """Returns whether the lake now holds all that was published when it began."""
    sharing = schema.Sharing.of(hub, withheld)
    deadline = time.monotonic() + ROUND_SECONDS
    manifest = Manifest.read(published)
    schema.prepare(db, hub, _pattern(published, manifest.tables["calls"][0]), attributes)
    synced = dict(db.execute("SELECT part, signature FROM syncs").fetchall())
    for key, signature in signatures(manifest).items():
        if synced.get(key) == key_of(signature, sharing):
            continue
        # A replaced file is soon deleted, so each part is taken from the newest manifest.
        manifest = Manifest.read(published)
        if key not in manifest.parts or time.monotonic() > deadline:
            return False
        part = manifest.parts[key]
        file = _pattern(published, part.name)
        db.begin()
        if key == "diagnostics":
            _sync_diagnostics(db, hub, file)
        else:
            observations = [_pattern(published, n) for n in manifest.tables["observations"]]
            forgotten = [
                _pattern(published, other.name)
                for name, other in manifest.parts.items()
                if name.startswith(FORGOTTEN)
            ]
            _sync_calls(db, hub, key.removeprefix("calls-"), file, sharing, observations, forgotten)
        # A part that has given way to others may return with its old signature, as after a restore.
        gone = f"starts_with(part, 'calls-') AND part NOT IN ({literals(manifest.parts)})"
        db.execute(f"DELETE FROM syncs WHERE {gone}")
        note(db, hub, key, key_of(part.signature, sharing))
        db.commit()
    return True


def note(db: Connection, hub: str, part: str, signature: str = "") -> None:
    db.execute(f"""
        DELETE FROM syncs WHERE part = {literal(part)};
        INSERT INTO syncs VALUES ({literals((hub, part, signature))}, {NOW})
    """)


def _pattern(published: Path, name: str) -> str:
    return glob.escape((published / name).as_posix())


def _sync_calls(
    db: Connection,
    hub: str,
    period: str,
    file: str,
    sharing: schema.Sharing,
    observations: list[str],
    forgotten: list[str],
) -> None:
    start, end = periods.bounds(period)
    within = f"started_at >= '{start}' AND started_at < '{end}'"
    renamed_models = schema.models_named_by_path(db, file)
    calls = schema.fingerprinted(file, renamed_models, sharing)
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE differences AS
        SELECT fingerprint, coalesce(published.started_at, held.started_at) AS started_at,
            held.fingerprint IS NULL AS is_new
        FROM (SELECT fingerprint, started_at FROM ({calls})) AS published
        FULL JOIN (SELECT fingerprint, started_at FROM own_calls WHERE {within}) AS held
            USING (fingerprint)
        WHERE published.fingerprint IS NULL OR held.fingerprint IS NULL
    """)
    for absent in _slices(db, "NOT is_new"):
        if forgotten:
            _delete_forgotten(db, hub, f"{within} AND {absent}", forgotten, (start, end))
        # A call may be absent because the store was emptied or restored from a backup. So its row
        # goes only when the store has seen the call, and has counts for it if the row has.
        db.execute(f"""
            CREATE OR REPLACE TEMP TABLE outdated AS
            WITH seen AS (
                SELECT call_key, input_tokens + output_tokens AS total_tokens
                FROM read_parquet([{literals(observations)}], hive_partitioning = false)
                WHERE observed_at BETWEEN '{start - timedelta(1)}' AND '{end + timedelta(1)}'
                UNION ALL SELECT call_key, total_tokens FROM ({calls})
            )
            SELECT fingerprint FROM (FROM own_calls WHERE {within} AND {absent}) AS held
            JOIN seen USING (call_key)
            WHERE held.total_tokens IS NULL OR seen.total_tokens IS NOT NULL;
            DELETE FROM own_calls WHERE {within} AND {absent} AND fingerprint IN (FROM outdated)
        """)
    for new in _slices(db, "is_new"):
        rows = schema.lake_rows(f"FROM ({calls}) WHERE {new}", hub)
        db.execute(f"INSERT INTO own_calls BY NAME {rows}")


def _delete_forgotten(
    db: Connection, hub: str, absent: str, files: list[str], period: tuple[date, date]
) -> None:
    first, last = ((day - date(1970, 1, 1)).days for day in period)
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE outdated AS
        SELECT fingerprint FROM (FROM own_calls WHERE {absent}) SEMI JOIN (
            FROM read_parquet([{literals(files)}], hive_partitioning = false)
            WHERE day BETWEEN {first - 1} AND {last + 1}
        ) ON lookup = ('0x' || call_key[:15])::BIGINT
    """)
    if db.execute("FROM outdated LIMIT 1").fetchall():
        db.execute(f"DELETE FROM own_calls WHERE {absent} AND fingerprint IN (FROM outdated)")
        note(db, hub, PURGE)


def _slices(db: Connection, which: str) -> list[str]:
    """Splits the differences that match `which` into conditions that each fill one file."""
    stretches = db.execute(f"""
        SELECT min(started_at), max(started_at) FROM (
            SELECT started_at, rank() OVER (ORDER BY started_at) // {CALLS_A_FILE} AS number
            FROM differences WHERE {which}
        ) GROUP BY number ORDER BY number
    """).fetchall()
    return [
        f"started_at BETWEEN '{first}' AND '{last}' "
        f"AND fingerprint IN (SELECT fingerprint FROM differences WHERE {which})"
        for first, last in stretches
    ]


def _sync_diagnostics(db: Connection, hub: str, file: str) -> None:
    db.execute(f"""
        DELETE FROM own_diagnostics;
        INSERT INTO own_diagnostics SELECT {literal(hub)}, code, message, count(*)
        FROM read_parquet({literal(file)}, hive_partitioning = false) GROUP BY code, message
    """)
