"""`opencode.db`. Its other tables hold prompts and credentials, and are never read."""

from typing import Any

import msgspec

from buddyledger.clients.opencode import paths
from buddyledger.clients.opencode.messages import FORMAT_NAME, Session, read_message
from buddyledger.sdk import (
    Format,
    Names,
    NoState,
    Reading,
    Table,
    decode,
    enters_nothing,
    read_label,
)


def _session_columns(session_id: str) -> dict[str, str]:
    root = f"""(
        WITH RECURSIVE above(id, parent_id, depth) AS (
            SELECT s.id, s.parent_id, 0 FROM session AS s WHERE s.id = {session_id}
            UNION ALL
            SELECT s.id, s.parent_id, depth + 1 FROM above
            JOIN session AS s ON s.id = above.parent_id WHERE depth < 32
        ) SELECT coalesce(parent_id, id) FROM above ORDER BY depth DESC LIMIT 1
    )"""
    return {
        "session": session_id,
        "root": root,
        "created": f"(SELECT s.time_created FROM session AS s WHERE s.id = {session_id})",
        "folder": f"(SELECT s.directory FROM session AS s WHERE s.id = {session_id})",
    }


def _field(path: str, column: str = "data") -> str:
    """SQL for a field of a JSON column. Malformed JSON gives null, and does not end the query."""
    return f"CASE WHEN json_valid({column}) THEN json_extract({column}, '$.{path}') END"


# A row starts with zeros, and is updated in place.
_MESSAGES = Table(
    "message",
    {"data": "CAST(data AS TEXT)", **_session_columns("message.session_id")},
    identity="id",
    where=f"{_field('role')} IS NOT 'user'",
    unfinished=f"{_field('role')} = 'assistant' AND {_field('time.completed')} IS NULL",
)
# An undo deletes its messages, and then only their events have the calls.
_EVENTS = Table(
    "event",
    {"data": _field("info"), **_session_columns("event.aggregate_id")},
    identity="id",
    where=f"""type LIKE 'message.updated%' AND {_field("info.time.completed")} IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM message WHERE id = {_field("info.id", "event.data")})""",
    optional=True,
)


class _Row(msgspec.Struct):
    data: str
    session: Any
    root: Any
    created: Any
    folder: Any


_ROW = msgspec.json.Decoder(_Row)


class _Reader:
    def __init__(self, reading: Reading, _: NoState) -> None:
        self._reading = reading

    def take(self, text: bytes) -> None:
        row = decode(_ROW, text)
        session = Session(read_label(row.session), read_label(row.root), row.created, row.folder)
        read_message(row.data.encode(), session, self._reading)


def _wants(names: Names) -> bool:
    """A preview build has `opencode-<channel>.db`."""
    return names[-1].startswith("opencode") and names[-1].endswith(".db")


FORMAT = Format(
    name=FORMAT_NAME,
    source="transcript",
    noun="database",
    kinds=(paths.ROOT.name,),
    folder="",
    wants=_wants,
    layout="database",
    reader=_Reader,
    enters=enters_nothing,
    may_follow=paths.may_follow,
    tables=(_MESSAGES, _EVENTS),
)
