"""`storage/message/<session>/<id>.json`, up to 1.1. An upgrade imports them and leaves them."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from buddyledger.clients.opencode import paths
from buddyledger.clients.opencode.messages import FORMAT_NAME, Session, read_message
from buddyledger.sdk import (
    MAX_RECORD_BYTES,
    Format,
    InvalidRecord,
    Names,
    NoState,
    Reading,
    decode,
    read_label,
)

_MAX_DEPTH = 32


class _Time(msgspec.Struct):
    created: Any = None


class _Session(msgspec.Struct):
    """The title is skipped by the decoder."""

    parent: Any = msgspec.field(default=None, name="parentID")
    directory: Any = None
    time: _Time = msgspec.field(default_factory=_Time)


_SESSION = msgspec.json.Decoder(_Session)


def _session(storage: Path, name: str) -> Session:
    own, root = None, name
    with suppress(OSError, InvalidRecord):  # The reply counts without what its session adds.
        found = own = _read_session(storage, name)
        for _ in range(_MAX_DEPTH):
            if not (parent := read_label(found.parent)):
                break
            found = _read_session(storage, root := parent)
    return Session(name, root, own and own.time.created, own and own.directory)


@lru_cache(maxsize=1024)
def _read_session(storage: Path, name: str) -> _Session:
    """Read `storage/session/<project>/<session>.json`. The fields that are read never change."""
    for project in (storage / "session").iterdir() if name.replace("_", "").isalnum() else ():
        path = project / f"{name}.json"
        if path.is_file() and paths.may_follow(str(path.resolve())):
            with path.open("rb") as file:
                return decode(_SESSION, file.read(MAX_RECORD_BYTES))
    raise FileNotFoundError


class _Reader:
    def __init__(self, reading: Reading, _: NoState) -> None:
        self._reading = reading

    def take(self, text: bytes) -> None:
        reading = self._reading
        read_message(text, _session(Path(reading.path).parents[2], reading.names[0]), reading)


def _wants(names: Names) -> bool:
    return len(names) == 2 and names[1].endswith(".json")


def _enters(names: Names) -> bool:
    return len(names) == 1


FORMAT = Format(
    name=FORMAT_NAME,
    source="transcript",
    noun="message file",
    kinds=(paths.ROOT.name,),
    folder="storage/message",
    wants=_wants,
    layout="document",
    reader=_Reader,
    enters=_enters,
    may_follow=paths.may_follow,
)
