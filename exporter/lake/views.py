"""The lake's shared views, which make one row of a call that several hubs hold.

Which hub's row is shown is decided when reading, whoever wrote first. Hubs are upgraded one at a
time, so any of them may find views that an older or a newer one wrote.
"""

import re
from collections.abc import Sequence

from buddyledger.store.engine import Connection
from buddyledger.store.published import publish
from buddyledger.store.published.views import call_views

# These columns of the published calls stay on the machine. In the lake's views they are NULL.
LOCAL_COLUMNS = dict.fromkeys(("folder", "repository", "tools"), "VARCHAR")
# The views' version, which rises with the published format. Raise the 1 when the SQL here changes.
VERSION = 1 + publish.FORMAT

_NO_LOCAL_VALUES = ", ".join(f"NULL::{kind} AS {name}" for name, kind in LOCAL_COLUMNS.items())
# Hubs with different records of a pair may each give it the other id. Only one claim may stand.
_CLAIMS = """
    WITH claims AS MATERIALIZED (
        SELECT identity, merit, unnest(paired) AS claimed
        FROM lake.main.hub_calls WHERE paired IS NOT NULL
    )
    SELECT claimed FROM claims AS claim ANTI JOIN (
        FROM claims
        UNION ALL
        SELECT identity, 1::BIGINT << 62, generation
        FROM lake.main.hub_calls WHERE generation IN (SELECT identity FROM claims)
    ) AS other ON other.identity = claim.claimed AND other.claimed = claim.identity
        AND (claim.merit, claim.identity) < (other.merit, other.identity)
"""
# Every query reads these narrow columns of the whole lake, and the others only for its range.
_BETTER_RIVAL = f"""(
        SELECT identity, merit, position FROM lake.main.hub_calls
        UNION ALL
        SELECT generation, 1::BIGINT << 62, 0
        FROM lake.main.hub_calls WHERE generation IS NOT NULL
        UNION ALL
        SELECT claimed, 1::BIGINT << 62, 0 FROM ({_CLAIMS})
    ) AS rival ON own.identity = rival.identity
        AND (own.merit, own.position) < (rival.merit, rival.position)
"""
# What a reader sees of a row of `hub_calls`.
SHOWN = (
    f"* EXCLUDE (fingerprint, merit, position, identity, generation, paired), {_NO_LOCAL_VALUES}"
)
_RECONCILED = f"SELECT {SHOWN} FROM lake.main.hub_calls AS own ANTI JOIN {_BETTER_RIVAL}"
SUPERSEDED = f"SELECT position FROM lake.main.hub_calls AS own SEMI JOIN {_BETTER_RIVAL}"
# Each of these views joins one query of every hub. `position` tells equal rows apart.
_UNIONS = {
    "hub_calls": "SELECT *, rowid + ({number}::BIGINT << 44) AS position FROM {schema}.own_calls",
    "diagnostics": """SELECT code, NULL::VARCHAR AS path, NULL::BIGINT AS line, message, hub
        FROM (SELECT *, unnest(range(times)) FROM {schema}.own_diagnostics)""",
    "hubs": "SELECT hub, max(synced_at) AS synced_at FROM {schema}.syncs GROUP BY hub",
}


def definitions(db: Connection) -> dict[str, str]:
    """The SQL of the lake's views, by name. There are none until a hub has published."""
    query = "SELECT view_name, sql FROM duckdb_views() WHERE database_name = 'lake'"
    return dict(db.execute(query).fetchall())


def are_outdated(db: Connection) -> bool:
    """Whether an older buddyledger wrote the views. The first release left no version."""
    return not db.execute(f"""
        FROM duckdb_views() WHERE database_name = 'lake' AND view_name = 'calls'
            AND TRY_CAST(comment AS INTEGER) >= {VERSION}
    """).fetchall()


def update(db: Connection, schemas: list[str], attributes: Sequence[str]) -> None:
    existing = definitions(db)
    kept = []
    if "calls" in existing:
        # Hubs may keep different attributes, and none takes away another's column.
        kept = re.findall(r"json_extract_string\(\W?attributes\W?, '/(.+?)'\)", existing["calls"])
    added = [name for name in attributes if name.lower() not in map(str.lower, kept)]
    joined = re.findall(r"hub_[0-9a-f]{12}", existing.get("hub_calls", ""))
    if joined == schemas and not added and not are_outdated(db):
        return
    for name, query in _UNIONS.items():
        parts = (query.format(number=n, schema=f"lake.{s}") for n, s in enumerate(schemas))
        db.execute(f"CREATE OR REPLACE VIEW {name} AS {' UNION ALL BY NAME '.join(parts)}")
    db.execute(f"CREATE OR REPLACE VIEW reconciled AS {_RECONCILED}")
    db.execute(call_views("lake.main.reconciled", kept + added))
    db.execute(f"COMMENT ON VIEW calls IS '{VERSION}'")
