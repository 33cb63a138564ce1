"""Working folders as clients state them, which may be on another operating system."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from buddyledger.model.errors import InvalidRecord
from buddyledger.model.fields import MAX_LABEL
from buddyledger.sdk.client import Reading
from buddyledger.sdk.jsontext import MAX_RECORD_BYTES, decode

_MAX_FOLDER = 4096
# A transcript states its folder within these first lines.
_OPENING_LINES = 20
# A home that is not this user's, as through WSL or on a hub. Its last name is a person's.
_ANY_HOME = re.compile(
    r"/root|/home/[^/]+|(?:[A-Z]:|/mnt/[a-z]|/[a-z])?/Users/[^/]+", re.IGNORECASE
)


class Workplace(NamedTuple):
    """An observation's `folder` and `project`."""

    folder: str | None = None
    project: str | None = None


def read_workplace(folder: object, session_folder: object = None) -> Workplace:
    """A call's folder and project. Below its session's first folder, they are that one's."""
    return _settled(
        folder if type(folder) is str else "", session_folder if type(session_folder) is str else ""
    )


@lru_cache(maxsize=1024)
def _settled(folder: str, session_folder: str) -> Workplace:
    here, began = _workplace(folder), _workplace(session_folder)
    is_below = began.folder and (here.folder is None or here.folder.startswith(f"{began.folder}/"))
    return began if is_below else here


def read_first_folder(folder: object, reading: Reading, nested_in: str) -> str | None:
    """Where a transcript's session began, given the first folder that the transcript states.

    A file under `<session>/<nested_in>/` may begin below the `cwd` of `<session>.jsonl`.
    """
    if not folder:
        return None
    began = None
    if nested_in in reading.names[1:-1]:
        below = len(reading.names) - reading.names.index(nested_in, 1)
        began = _opening_folder(f"{Path(reading.path).parents[below - 1]}.jsonl")
    return read_workplace(folder, began).folder


class _Placed(msgspec.Struct):
    cwd: Any = None


_PLACED = msgspec.json.Decoder(_Placed)


def _opening_folder(path: str) -> object:
    if not os.path.isfile(path):
        return None
    with suppress(OSError), open(path, "rb") as stream:
        for _ in range(_OPENING_LINES):
            with suppress(InvalidRecord):
                if folder := decode(_PLACED, stream.readline(MAX_RECORD_BYTES)).cwd:
                    return folder
    return None


def _workplace(stated: str) -> Workplace:
    folder = _normal(stated[:_MAX_FOLDER])
    for home in _homes():
        if home and os.path.normcase(f"{folder}/").startswith(os.path.normcase(f"{home}/")):
            folder = "~" + folder[len(home) :]
    project = "~" if _ANY_HOME.fullmatch(folder) else folder.rpartition("/")[2][:MAX_LABEL]
    return Workplace(folder, project) if project else Workplace()


@lru_cache(maxsize=1)
def _homes() -> tuple[str, ...]:
    """The home folder as given and with its links resolved, which is how clients state it."""
    home = os.path.expanduser("~")
    return _normal(home), _normal(os.path.realpath(home))


def _normal(folder: str) -> str:
    folder = folder.removeprefix("\\\\?\\").replace("\\", "/").rstrip("/")
    return folder[0].upper() + folder[1:] if folder[1:2] == ":" else folder
