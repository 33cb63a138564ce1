"""Where the IDE's files lie, and what their paths say."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath
from urllib.parse import unquote

from buddyledger.sdk import Environment, Names, RootKind, Unread, UserError

STORE_KINDS = ("ide", "workbuddy_ide")
EDITOR_KINDS = ("editor",)
INDEX, MESSAGES = "index.json", "messages"
# Each editor's folder of application data, and its name as a host in the store.
EDITORS = {
    "CodeBuddy CN": "CodeBuddyIDE",
    "CodeBuddy": "CodeBuddyIDE",
    "Code": "VSCode",
    "Code - Insiders": "VSCode",
}
# The levels that may lie above `history`: one more than has been reported.
_MAX_ABOVE_HISTORY = 4
_MAX_SURVEYED_FOLDERS = 20_000
_DATA_VARIABLES = ("LOCALAPPDATA", "XDG_DATA_HOME")
_EDITOR_VARIABLES = ("APPDATA", "XDG_CONFIG_HOME")
_LOGINS = re.compile(r"/data/public/|/public/(auth/|$)")
_ABSOLUTE = re.compile(r"(/|\\\\|[A-Za-z]:[/\\])[^\x00-\x1f?]+")


def _split(names: Names) -> tuple[Names, Names | None]:
    """The names above `history` and those below it, if it is among them."""
    if "history" not in names:
        return names, None
    at = names.index("history")
    return names[:at], names[at + 1 :]


def enters(names: Names) -> bool:
    # `Public` holds the logins. It is refused at any level, since a link may lead above it.
    if names[-1].lower() == "public":
        return False
    above, below = _split(names)
    if below is None:
        return len(above) <= _MAX_ABOVE_HISTORY
    return len(below) <= 2 and MESSAGES not in below


def is_index(depth: int, names: Names) -> bool:
    """Whether it is an index this many folders below `history`."""
    return names[-1] == INDEX and len(_split(names)[1] or ()) == depth + 1


def may_follow(target: str) -> bool:
    return not _LOGINS.search(f"{PurePath(target).as_posix().lower()}/")


def host_of(names: Names) -> str | None:
    above, _ = _split(names)
    return above[1] if len(above) > 1 and not _decode_folder(above[1]) else None


def folder_of(names: Names) -> str | None:
    """The working folder, where the path has it in base64, whose `/` makes more levels."""
    above, _ = _split(names)
    decoded = (_decode_folder("/".join(above[start:])) for start in range(len(above)))
    return next(filter(None, decoded), None)


def _decode_folder(name: str) -> str | None:
    for unpadded in (name.rstrip("="), name.rstrip("_")):
        digits = unpadded.replace("-", "+").replace("_", "/")  # Both alphabets occur.
        with suppress(ValueError):
            text = base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True).decode()
            if _ABSOLUTE.fullmatch(folder := plain_folder(text)):
                return folder
    return None


def plain_folder(stated: str) -> str:
    """An editor may state a folder as a URI."""
    if not stated.startswith("file://"):
        return stated
    return re.sub("^/(?=[A-Za-z]:)", "", unquote(stated.removeprefix("file://")))


def _survey(root: str) -> Iterator[Unread]:
    """Folders that look like conversations but are not read, or else a store without any."""
    has_index, example = False, None
    for folder, folders, files in islice(os.walk(root), _MAX_SURVEYED_FOLDERS):
        names = Path(folder).relative_to(root).parts
        below = _split(names)[1]
        files = [name for name in files if not name.startswith(".")]
        is_entered = all(enters(names[:n]) for n in range(1, len(names) + 1))
        if is_entered and INDEX in files and below:
            has_index = True
            is_conversation = len(below) == 2 or MESSAGES in folders
            folders[:] = [] if is_conversation else folders
        elif files and (below is not None or MESSAGES in folders):
            folders.clear()
            yield Unread(folder, holds_usage=True)
        elif files:
            example = example or folder
        folders[:] = sorted(
            (n for n in folders if n.lower() not in ("public", MESSAGES)),
            key=lambda name: (name != "history", name),
        )
        # Windows' junctions are followed by the walk.
        folders[:] = [n for n in folders if may_follow(os.path.realpath(os.path.join(folder, n)))]
    if example and not has_index:
        yield Unread(example, holds_usage=False)


def _data_folders(environment: Environment, home: Path) -> list[Path]:
    """Every system's place is tried everywhere: a home may be mounted in WSL or a container."""
    named = [Path(value) for name in _DATA_VARIABLES if (value := environment.get(name))]
    usual = ("AppData/Local", "Library/Application Support", ".local/share", ".config")
    return named + [home / name for name in usual]


def _editor_folders(environment: Environment, home: Path) -> list[Path]:
    named = [Path(value) for name in _EDITOR_VARIABLES if (value := environment.get(name))]
    local = _data_folders(environment, home)
    return named + local + [path.with_name("Roaming") for path in local if path.name == "Local"]


def _store(name: str, product: str, extension: str, help: str) -> RootKind:
    def check(folder: str) -> None:
        if Path(folder).name.lower() != "data":
            raise UserError(
                f"{folder} is not the IDE's Data folder. Give the path that ends in "
                f"{Path(extension, 'Data')}."
            )

    return RootKind(
        name,
        product,
        help,
        "the Data folder",
        lambda *place: [base / extension / "Data" for base in _data_folders(*place)],
        variables=_DATA_VARIABLES,
        check=check,
        survey=_survey,
    )


ROOTS = (
    _store("ide", "codebuddy", "CodeBuddyExtension", "More of the IDE's Data folders."),
    _store("workbuddy_ide", "workbuddy", "WorkBuddyExtension", "More of WorkBuddy's Data folders."),
    RootKind(
        "editor",
        "codebuddy",
        "More folders of application data, for the IDE's logs and projects.",
        "the folder that holds `CodeBuddy CN`, `Code` or `CodeBuddyExtension`",
        _editor_folders,
        variables=_EDITOR_VARIABLES,
    ),
)
