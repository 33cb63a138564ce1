"""Where each session began. Its calls are published in that folder's project."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from buddyledger.model.fields import DAY_MS, LATEST_MS
from buddyledger.model.keys import key_of, lookup_of
from buddyledger.model.records import Observation
from buddyledger.store import rows
from buddyledger.store.engine import Connection


@lru_cache(maxsize=4096)
def session_lookup(sender: str | None, session_id: str | None) -> int | None:
    """A session's hash. It includes the sender, since users of a hub may share a session id."""
    return lookup_of(key_of(sender, session_id)) if session_id else None


# The first and last day, then the earliest known place: when, its project and its folder.
_Session = tuple[int, int, tuple[int, str, str]]
PLACE_COLUMNS = ("sender", "session_id", "project", "folder")
_UNPLACED = (LATEST_MS, "", "")


def as_observations(places: Iterable[Sequence[Any]]) -> list[Observation]:
    """Two observations for each row of `PLACE_COLUMNS` with a first and a last time."""
    return [
        Observation("span", "", at, sender=sender, session_id=session, project=name, folder=folder)
        for sender, session, name, folder, *times in places
        for at in times
    ]


def note_sessions(db: Connection, observations: Sequence[Observation]) -> list[tuple[int, int]]:
    """Store each session's days and first folder. Returns the days of any that moved."""
    by_session: dict[int | None, list[Observation]] = defaultdict(list)
    for o in observations:
        by_session[session_lookup(o.sender, o.session_id)].append(o)
    seen = {lookup: _summary(own) for lookup, own in by_session.items() if lookup}
    if not seen:
        return []
    with rows.as_table(db, {"wanted": list(seen)}):
        found = db.execute("FROM sessions SEMI JOIN batch ON lookup = wanted").fetchall()
    moved, outdated = [], []
    for lookup, first, last, *stored in found:
        new, place = seen[lookup], tuple(stored)
        # A record that is read again may have learnt its folder, and one sent again its project.
        best = min(new[2], place, key=lambda p: (not p[2], p if p[2] else p[:1]))
        seen[lookup] = min(first, new[0]), max(last, new[1]), best
        if best[1:] != place[1:]:
            moved.append((first, last))
        if seen[lookup] == (first, last, place):
            del seen[lookup]
        else:
            outdated.append(lookup)
    if outdated:
        with rows.as_table(db, {"wanted": outdated}):
            db.execute("DELETE FROM sessions WHERE lookup IN (FROM batch)")
    if seen:
        names = ("lookup", "first_day", "last_day", "placed_at", "project", "folder")
        values = [(lookup, first, last, *place) for lookup, (first, last, place) in seen.items()]
        rows.insert(db, "sessions", rows.transposed(names, values))
    return moved


def _summary(own: list[Observation]) -> _Session:
    times = [o.observed_at for o in own]
    places = ((not o.folder, o.observed_at, o.project, o.folder or "") for o in own if o.project)
    _, at, project, folder = min(places, default=(True, *_UNPLACED))
    # A call may have started on the day before its record.
    return min(times) // DAY_MS - 1, max(times) // DAY_MS + 1, (at, project, folder)


def placed_calls(projects: str, first_day: int = 0, last_day: int = LATEST_MS // DAY_MS) -> str:
    """The calls of these days. One below its session's folder, or without any, takes that one.

    `projects` is a query for each folder's project and repository.
    """
    start, end = first_day * DAY_MS, (last_day + 1) * DAY_MS - 1
    return f"""(
        SELECT c.* EXCLUDE (inherits) REPLACE (coalesce(named.project, c.project) AS project),
            repository
        FROM (
            SELECT c.* EXCLUDE (project, folder),
                s.project != '' AND (c.project IS NULL
                    OR s.folder != '' AND starts_with(c.folder, s.folder || '/')) AS inherits,
                if(inherits, s.project, c.project) AS project,
                if(inherits, nullif(s.folder, ''), c.folder) AS folder
            FROM calls AS c LEFT JOIN (
                FROM sessions WHERE first_day <= {last_day} AND last_day >= {first_day}
            ) AS s ON c.session_lookup = s.lookup
            WHERE started_at BETWEEN epoch_ms({start}) AND epoch_ms({end})
        ) AS c
        LEFT JOIN ({projects}) AS named ON c.folder = named.folder
    )"""
