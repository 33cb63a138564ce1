"""What `setup` has written, kept in the data folder for `--undo`. It holds no copy of a file."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.internal.files import replace_file
from buddyledger.internal.i18n import _
from buddyledger.internal.locks import Lock
from buddyledger.model.errors import UserError
from buddyledger.sdk.setup import Keys
from buddyledger.store import layout

_LONGEST_SPLICE = 200


class Splice(msgspec.Struct):
    """The reverse of one edit, as text. It restores the layout too, if nobody has edited since."""

    digest: str  # Of the text after the edit.
    start: int
    end: int
    was: str

    @classmethod
    def between(cls, old: str, new: str) -> "Splice | None":
        start = _shared_length(old, new)
        tail = _shared_length(old[start:][::-1], new[start:][::-1])
        was = old[start : len(old) - tail]
        # More than that is the user's own content, which may hold a key.
        return (
            None if len(was) > _LONGEST_SPLICE else cls(_digest(new), start, len(new) - tail, was)
        )

    def reverse(self, text: str) -> str | None:
        if _digest(text) != self.digest:
            return None
        return text[: self.start] + self.was + text[self.end :]


class Edit(msgspec.Struct):
    """One value that was written."""

    change: str  # The name of the change that it belongs to.
    url: str  # The sidecar's at that time.
    keys: Keys
    written: Any
    replaced: list[Any]  # The value that was there, if any.
    splice: Splice | None


class Record(msgspec.Struct):
    """One file's edits, oldest first."""

    client: str
    edits: list[Edit] = []
    made_file: bool = False
    made_folder: bool = False
    endpoint: str | None = None  # What `--endpoint` named, in place of this folder's sidecar.


def read(folder: Path) -> dict[str, Record]:
    """The records, by the path of their file."""
    path = folder / layout.SETUP_JOURNAL
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Record])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except msgspec.DecodeError:
        raise UserError(
            _("{path} is damaged. Delete it, and run this again.").format(path=path)
        ) from None


def endpoints(folder: Path) -> set[str]:
    """The addresses that the user has named with `--endpoint`."""
    return {record.endpoint for record in read(folder).values() if record.endpoint}


def write(folder: Path, path: Path, record: Record | None) -> None:
    """Replace or remove one file's record. Call this inside `locked`."""
    records = read(folder) | {str(path): record}
    kept = {
        name: record
        for name, record in records.items()
        if record and (record.edits or record.endpoint)
    }
    replace_file(folder / layout.SETUP_JOURNAL, msgspec.json.format(msgspec.json.encode(kept)))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    prepare_folder(folder)
    with Lock(folder / layout.SETUP_LOCK):
        yield


def _shared_length(a: str, b: str) -> int:
    shorter = min(len(a), len(b))
    return next((index for index in range(shorter) if a[index] != b[index]), shorter)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
