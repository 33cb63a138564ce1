"""Where Gemini CLI keeps its chats, and which working folder each belongs to."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from buddyledger.sdk import Environment, InvalidRecord, RootKind, decode

NAME = "gemini-cli"
_HOME_VARIABLE = "GEMINI_CLI_HOME"
_PROJECT_FILE_BYTES = 2**22


class _Registry(msgspec.Struct):
    projects: dict[str, str] = {}  # From a working folder to its name under `tmp`.


_REGISTRY = msgspec.json.Decoder(_Registry)


def _usual(environment: Environment, home: Path) -> list[Path]:
    """`GEMINI_CLI_HOME` replaces the home. The second folder is used under macOS's sandbox."""
    home = Path(environment.get(_HOME_VARIABLE) or home)
    return [home / ".gemini", home / ".cache" / ".gemini"]


ROOT = RootKind(
    "gemini_cli",
    NAME,
    "More Gemini CLI folders.",
    "the `.gemini` folder, which holds `tmp`",
    _usual,
    variables=(_HOME_VARIABLE,),
)


def working_folder(root: str, project: str) -> str | None:
    """The folder whose chats are in `tmp/<project>`. Older versions name that by its SHA-256."""
    marker = _read(os.path.join(root, "tmp", project, ".project_root"))
    with suppress(UnicodeDecodeError):
        if (folder := marker.decode("utf-8-sig").strip()) and folder.isprintable():
            return folder
    with suppress(InvalidRecord):
        registry = decode(_REGISTRY, _read(os.path.join(root, "projects.json")))
        for folder, name in registry.projects.items():
            if project in (name, sha256(folder.encode()).hexdigest()):
                return folder
    return None


def _read(path: str) -> bytes:
    """A file's bytes, but none through a link: credentials lie nearby, and the text is stored."""
    if os.path.isfile(path) and not os.path.islink(path):
        with suppress(OSError), open(path, "rb") as stream:
            return stream.read(_PROJECT_FILE_BYTES)
    return b""
