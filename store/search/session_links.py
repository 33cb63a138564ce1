"""Finds the totals that cover a session's records, and the records that a total covers."""

from collections.abc import Collection, Iterable, Mapping

from buddyledger.model.keys import number_of
from buddyledger.model.records import Observation
from buddyledger.store import rows
from buddyledger.store.engine import Connection

Since = Mapping[str, int]  # For each session, the time from which its totals cover it.


def covered_by(observations: Iterable[Observation]) -> dict[str, int]:
    since: dict[str, int] = {}
    for o in observations:
        if o.grain == "session" and o.session_id:
            since[o.session_id] = min(o.started_at or 0, since.get(o.session_id, o.observed_at))
    return since


def totals_of(db: Connection, sessions: Collection[int]) -> list[tuple[int, int, int]]:
    """The session, lookup and end of each stored total. Its candidate's family is its session."""
    if not sessions:
        return []
    with rows.as_table(db, {"wanted": list(sessions)}):
        query = "SELECT family, lookup, end_ms FROM candidates SEMI JOIN batch ON family = wanted"
        return db.execute(query).fetchall()


def records_in(db: Connection, since: Since) -> list[tuple[str, int]]:
    """The session and the lookup of each stored record."""
    if not since:
        return []
    with rows.as_table(db, {"session_id": list(since), "since_ms": list(since.values())}):
        # The plain bound lets DuckDB skip most blocks.
        return db.execute(f"""
            SELECT session_id, lookup FROM observations JOIN batch USING (session_id)
            WHERE observed_at >= epoch_ms({min(since.values())})
                AND epoch_ms(observed_at) >= since_ms
        """).fetchall()


def tombstones_in(db: Connection, since: Since) -> list[tuple[str, int]]:
    """The session and the lookup of each tombstone."""
    if not since:
        return []
    wanted: rows.Columns = {"session_id": list(since), "since_ms": list(since.values())}
    wanted["number"] = [f"{number_of(session):x}" for session in since]
    with rows.as_table(db, wanted):
        return db.execute(f"""
            SELECT session_id, lookup FROM (
                SELECT lookup, end_ms, unnest(string_split(sessions, ' ')) AS number
                FROM tombstones WHERE end_ms >= {min(since.values())}
            ) JOIN batch USING (number) WHERE end_ms >= since_ms
        """).fetchall()
