"""The IDE's database of recent sessions, which gives each conversation its working folder."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from buddyledger.clients.codebuddy.ide import layout
from buddyledger.clients.codebuddy.ide.counts import UNKNOWN_LAYOUT
from buddyledger.sdk import (
    Format,
    InvalidRecord,
    Names,
    NoState,
    Reading,
    database_stamp,
    decode,
    enters_nothing,
    open_database,
)

_NAME = "codebuddy-sessions.vscdb"
_QUERY = """
    SELECT CAST(substr(key, 9) AS BLOB), CAST(value AS BLOB) FROM ItemTable
    WHERE key LIKE 'session:%' AND length(value) < 1000000 LIMIT 100000
"""


class _Session(msgspec.Struct):
    """The title is skipped by the decoder."""

    cwd: Any = None


_SESSION = msgspec.json.Decoder(_Session)


def find_folders(paths: Sequence[str]) -> Callable[[str], str | None]:
    """Given every file of the IDE, a function from a conversation's path to its working folder."""
    known: dict[str, str] = {}
    for path in sorted(path for path in paths if path.endswith(_NAME)):
        with suppress(InvalidRecord, OSError):  # The database's own reader reports it.
            known |= _read_folders(path, database_stamp(path))

    def folder_of(conversation: str) -> str | None:
        workspace, name = os.path.split(conversation)
        return known.get(name) or known.get(os.path.basename(workspace))

    return folder_of


@lru_cache(maxsize=4)
def _read_folders(path: str, stamp: str) -> dict[str, str]:
    """The working folders by conversation. `stamp` only renews the cache.

    Each is also listed by its MD5, which names the workspace that holds its older conversations.
    """
    rows, folders = _select(path), {}
    for conversation, value in rows:
        with suppress(InvalidRecord):
            if type(cwd := decode(_SESSION, value).cwd) is str and cwd:
                folder = folders[conversation.decode(errors="replace")] = layout.plain_folder(cwd)
                for spelling in (folder, folder.replace("/", "\\")):
                    name = hashlib.md5(spelling.encode(), usedforsecurity=False).hexdigest()
                    folders[name] = folder
    if rows and not folders:
        raise InvalidRecord(UNKNOWN_LAYOUT, "no session in the database names its folder")
    return folders


def _select(path: str) -> list[tuple[bytes, bytes]]:
    import sqlite3

    try:
        with open_database(path) as db:
            return db.execute(_QUERY).fetchall()
    except sqlite3.Error:
        raise InvalidRecord(UNKNOWN_LAYOUT, "not an SQLite database with an ItemTable") from None


class _Reader:
    """The database holds no usage. It is read here so that a fault in it becomes a diagnostic."""

    def __init__(self, reading: Reading, _: NoState) -> None:
        self._path = reading.path

    def take(self, text: bytes) -> None:
        _read_folders(self._path, database_stamp(self._path))


def _wants(names: Names) -> bool:
    return names == (_NAME,)


FORMATS = tuple(
    Format(
        name="ide sessions",
        source="ide",
        noun="session database",
        kinds=layout.EDITOR_KINDS,
        folder=editor,
        wants=_wants,
        layout="document",
        reader=_Reader,
        enters=enters_nothing,
        may_follow=layout.may_follow,
        watched=False,
    )
    for editor, host in layout.EDITORS.items()
    if host == "CodeBuddyIDE"
)
