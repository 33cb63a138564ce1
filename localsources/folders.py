"""Working folders as clients state them, which may be on another operating system."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

from buddyledger.usage.fields import MAX_LABEL

_MAX_FOLDER = 4096
# A home that is not this user's, as through WSL or on a hub. Its last name is a person's.
_ANY_HOME = re.compile(
    r"/root|/home/[^/]+|(?:[A-Z]:|/mnt/[a-z]|/[a-z])?/Users/[^/]+", re.IGNORECASE
)


class Workplace(NamedTuple):
    """An observation's `folder` and `project`."""

    folder: str | None = None
    project: str | None = None


def read_workplace(folder: object, session_folder: object = None) -> Workplace:
    """A call in a folder below the one where its session began belongs to that one."""
    here = _workplace(folder) if type(folder) is str else Workplace()
    began = _workplace(session_folder) if type(session_folder) is str else Workplace()
    is_below = began.folder and (here.folder is None or here.folder.startswith(f"{began.folder}/"))
    return began if is_below else here


@lru_cache(maxsize=1024)
def _workplace(stated: str) -> Workplace:
    folder = _normal(stated[:_MAX_FOLDER])
    for home in _homes():
        if home and os.path.normcase(f"{folder}/").startswith(os.path.normcase(f"{home}/")):
            folder = "~" + folder[len(home) :]
    project = "~" if _ANY_HOME.fullmatch(folder) else folder.rpartition("/")[2][:MAX_LABEL]
    return Workplace(folder, project) if project else Workplace()


@lru_cache(maxsize=1)
def _homes() -> tuple[str, ...]:
    """A client states a folder with its links resolved, and the home may be behind one."""
    home = os.path.expanduser("~")
    return _normal(home), _normal(os.path.realpath(home))


def _normal(folder: str) -> str:
    folder = folder.removeprefix("\\\\?\\").replace("\\", "/").rstrip("/")
    return folder[0].upper() + folder[1:] if folder[1:2] == ":" else folder
