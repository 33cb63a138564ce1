"""Which calls `forget` deletes: those that a report's filters select, with names taken exactly."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from buddyledger.reports import Connection
from buddyledger.reports.labels import Labels, labels_of
from buddyledger.reports.query.grouping import Totals
from buddyledger.reports.query.matching import Miss, match_filters
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.usage import Usage, usage
from buddyledger.store.tables.forget_queue import CHOSEN

SHOWN_BY = ("user", "project")
_SHOWN = Page(20, sort="tokens")
_ROWS_A_FETCH = 10_000


class Choice(NamedTuple):
    found: Totals[Usage]
    labels: Labels
    uncounted: int
    rows: int  # A turn with nothing left is a row, but no call.
    contacts: int  # Of named users who have no call.
    misses: list[Miss]


def choose_calls(db: Connection, typed: Selection, path: Path) -> Choice:
    """Write the selected calls to a file for the writer's queue, and sum them up for the user."""
    selection, misses = match_filters(db, typed, strictly=True)
    written = {"calls": 0, "uncounted": 0}
    encode = msgspec.json.Encoder().encode_lines
    with path.open("wb") as file:
        for table in written:
            result = db.execute(f"SELECT {CHOSEN} FROM {table} WHERE {selection.where()}")
            while rows := result.fetchmany(_ROWS_A_FETCH):
                file.write(encode(rows))
                written[table] += len(rows)
        idle = _users_without_calls(db, selection)
        file.write(encode([(None, user, None) for user in idle]))
    misses = [miss for miss in misses if miss.value not in idle]
    found = usage(db, selection, SHOWN_BY, _SHOWN)
    labels = labels_of(db, selection.preferences, found.rows)
    return Choice(found, labels, written["uncounted"], sum(written.values()), len(idle), misses)


def _users_without_calls(db: Connection, selection: Selection) -> list[str]:
    """The selected users who have only a contact, as when a sidecar calls in after a `forget`."""
    if selection.filters.keys() != {"user"} or selection.since or selection.until:
        return []
    query = " EXCEPT ".join(
        f"SELECT user_id FROM {table} WHERE {selection.where()}"
        for table in ("contacts", "calls", "uncounted")
    )
    return [user for (user,) in db.execute(query).fetchall()]
