"""The queue of calls to forget, and clearing the small tables of what named them.

The queue is filled in one transaction, so what was chosen is forgotten whatever happens after it.
The fact `FORGETTING` says how much of it is done.
"""

import glob
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from buddyledger.model.fields import DAY_MS
from buddyledger.model.policy import Policy
from buddyledger.model.records import Observation
from buddyledger.store import rows
from buddyledger.store.engine import literal, literals
from buddyledger.store.erasing import UNERASED
from buddyledger.store.ledger import FORGETTING, Ledger
from buddyledger.store.tables import folders, sessions, windows

# What `enqueue_file` reads, as columns of the published calls.
CHOSEN = "('0x' || call_key[:15])::BIGINT, user_id, product"
_CALLS = "SELECT lookup, user_id, product FROM calls"

# Until its next checkpoint, DuckDB holds 16 KB for each vector of rows from which any is deleted.
# A user who is a little of every day has calls in most vectors, of each of three tables.
_ROWS_A_VECTOR, _VECTORS_A_STEP = 2048, 400


class Chosen(NamedTuple):
    """A call to forget. Its user and product tell it from other calls under the same key."""

    lookup: int
    user: str | None
    product: str | None  # None for a record of no call, whose user is its sender.


def enqueue_file(ledger: Ledger, path: Path) -> None:
    """Queue a file's calls: each line a `Chosen` in JSON. Without a lookup it is a contact."""
    lines = f"""read_ndjson_objects({literal(glob.escape(path.as_posix()))},
        maximum_object_size = 65536, hive_partitioning = false)"""
    chosen = f"SELECT (json->>0)::BIGINT AS lookup, json->>1 AS user_id, json->>2 FROM {lines}"
    named = f"user_id IN (SELECT DISTINCT user_id FROM ({chosen}))"
    _enqueue(ledger, f"FROM ({chosen}) WHERE lookup IS NOT NULL", named)


def enqueue_all(ledger: Ledger, policy: Policy) -> None:
    _enqueue(ledger, f"{_CALLS} UNION ALL {_unused(policy)}", "true")


def enqueue_before(ledger: Ledger, policy: Policy, time_ms: int) -> bool:
    """Queue the calls that started before this time. Returns whether there were any."""
    time = f"epoch_ms({time_ms})"
    queries = [f"{_CALLS} WHERE started_at < {time}"]
    if policy.obstacles():
        # One that shares its key with a call goes when that call does.
        old = f"({_unused(policy)} AND observed_at < {time})"
        queries.append(f"FROM {old} ANTI JOIN candidates USING (lookup)")
    for query in queries:
        if ledger.db.execute(f"{query} LIMIT 1").fetchall():
            _enqueue(ledger, query, f"heard_ms < {time_ms}")
            return True
    return False


def _unused(policy: Policy) -> str:
    """The records that the settings keep out of every call."""
    sources, products = literals(["", *policy.sources]), literals(["", *policy.excluded_products])
    return f"""SELECT lookup, sender, NULL FROM observations
        WHERE (source NOT IN ({sources}) OR product IN ({products}))"""


def _enqueue(ledger: Ledger, query: str, contacts: str) -> None:
    """Queue a query's calls. The `contacts` go too, once their users have no record left."""
    with ledger.transaction():
        if FORGETTING not in ledger.facts():
            ledger.set_fact(FORGETTING, 0)
        ledger.db.execute(f"""
            CREATE TABLE IF NOT EXISTS to_forget (lookup BIGINT, user_id VARCHAR, product VARCHAR);
            CREATE TABLE IF NOT EXISTS forgotten_paths (path VARCHAR);
            CREATE TABLE IF NOT EXISTS forgotten_users (user_id VARCHAR);
            INSERT INTO to_forget {query};
            INSERT INTO forgotten_users SELECT user_id FROM contacts WHERE {contacts}
        """)


def dequeue(ledger: Ledger, count: int) -> list[Chosen]:
    """Take the next calls from the queue, within the transaction that forgets them."""
    done = int(ledger.facts()[FORGETTING])
    found = ledger.db.execute(f"FROM to_forget LIMIT {count} OFFSET {done}").fetchall()
    del found[_fitting(ledger, [row[0] for row in found]) :]
    ledger.set_fact(FORGETTING, done + len(found))
    return [Chosen(*row) for row in found]


def _fitting(ledger: Ledger, lookups: list[int]) -> int:
    """How many of these, from the first on, one transaction has the memory to delete."""
    if len(lookups) < 2:
        return len(lookups)
    with rows.as_table(ledger.db, {"wanted": lookups, "place": list(range(len(lookups)))}):
        beyond = ledger.db.execute(f"""
            SELECT min(place) AS first FROM observations JOIN batch ON lookup = wanted
            GROUP BY observations.rowid // {_ROWS_A_VECTOR}
            ORDER BY first LIMIT 1 OFFSET {_VECTORS_A_STEP}
        """).fetchall()
    return max(beyond[0][0], 1) if beyond else len(lookups)


def note_paths(ledger: Ledger, paths: Collection[str]) -> None:
    if paths:
        rows.insert(ledger.db, "forgotten_paths", {"path": list(paths)})


def emptied_paths(ledger: Ledger) -> list[str]:
    """The files with a cursor or a diagnostic, of which every record was forgotten."""
    found = ledger.db.execute("""
        WITH named AS MATERIALIZED (
            SELECT DISTINCT path FROM forgotten_paths
            WHERE path IN (SELECT path FROM cursors UNION ALL SELECT path FROM diagnostics)
        )
        FROM named EXCEPT SELECT DISTINCT path FROM observations SEMI JOIN named USING (path)
    """).fetchall()
    return [path for (path,) in found]


def emptied_users(ledger: Ledger) -> list[str]:
    query = "FROM forgotten_users EXCEPT SELECT DISTINCT user_id FROM observations"
    return [user for (user,) in ledger.db.execute(query).fetchall()]


def finish(ledger: Ledger) -> None:
    folders.drop_all_unused(ledger.db)
    ledger.db.execute("""
        DELETE FROM rates WHERE model IN
            (SELECT model FROM rates EXCEPT SELECT DISTINCT model FROM calls);
        DROP TABLE to_forget; DROP TABLE forgotten_paths; DROP TABLE forgotten_users
    """)
    windows.drop_without_calls(ledger)
    ledger.drop_fact(FORGETTING)
    ledger.set_fact(UNERASED, "")


def place_sessions_again(ledger: Ledger, removed: Sequence[Observation]) -> None:
    """Work out again where these observations' sessions began, from the records that are left."""
    db, owned = ledger.db, {(o.sender, o.session_id) for o in removed if o.session_id}
    if not owned:
        return
    lookups: rows.Columns = {"wanted": [sessions.session_lookup(*session) for session in owned]}
    with rows.as_table(db, lookups):
        query = "DELETE FROM sessions WHERE lookup IN (FROM batch) RETURNING *"
        before = {row[0]: row[1:] for row in db.execute(query).fetchall()}
    if not before:
        return
    first, last = min(row[0] for row in before.values()), max(row[1] for row in before.values())
    with rows.as_table(db, {"session_id": [session_id for _, session_id in owned]}):
        left = db.execute(f"""
            SELECT {", ".join(sessions.PLACE_COLUMNS)},
                epoch_ms(min(observed_at)), epoch_ms(max(observed_at))
            FROM observations SEMI JOIN batch USING (session_id)
            WHERE observed_at BETWEEN epoch_ms({first * DAY_MS}) AND epoch_ms({last * DAY_MS})
            GROUP BY ALL
        """).fetchall()
    sessions.note_sessions(db, sessions.as_observations(row for row in left if row[:2] in owned))
    with rows.as_table(db, lookups):
        after = db.execute("FROM sessions SEMI JOIN batch ON lookup = wanted").fetchall()
    ledger.touch_spans({(row[1], row[2]) for row in after if row[4:] != before.get(row[0], ())[3:]})
