"""Where the clients keep their files."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import msgspec

from buddyledger.usage.errors import UserError

Kind = Literal["codebuddy", "workbuddy", "ide"]


class Root(msgspec.Struct, frozen=True):
    """A folder that belongs to one product. `chosen` roots were named by the user."""

    kind: Kind
    path: str
    chosen: bool = False


def find_roots(
    environment: Mapping[str, str], home: Path, extra: Iterable[tuple[Kind, str]]
) -> list[Root]:
    """Chosen roots, then the defaults. No folder is listed twice."""
    defaults: list[tuple[Kind, Path]] = []
    clients: dict[Kind, list[str]] = {
        "codebuddy": [".codebuddy"],
        "workbuddy": [".workbuddy", ".workbuddy-ai"],
    }
    for kind, names in clients.items():
        defaults += [(kind, home / name) for name in names]
    overrides = {kind: environment.get(f"{kind.upper()}_CONFIG_DIR") for kind in clients}
    roots: dict[str, Root] = {}
    for kind, given in extra:
        root = Root(kind, _resolve(given), chosen=True)
        if kind == "ide":
            _check_ide_root(given)
        if roots.setdefault(os.path.normcase(root.path), root).kind != kind:
            raise UserError(f"{given} is set as a root of two products. Keep it for one of them.")
    # The two share an engine. An override that names the other's folder must not claim its files.
    owners = {os.path.normcase(_resolve(path)): kind for kind, path in defaults}
    places: list[tuple[Kind, str | Path]] = []
    for kind in ("workbuddy", "codebuddy"):
        moved = overrides[kind]
        if moved and owners.get(os.path.normcase(_resolve(moved)), kind) == kind:
            places.append((kind, moved))
        else:
            places += [place for place in defaults if place[0] == kind]
    places += [("ide", base / "CodeBuddyExtension" / "Data") for base in _bases(environment, home)]
    for kind, place in places:
        path = _resolve(place)
        roots.setdefault(os.path.normcase(path), Root(kind, path))
    return sorted(roots.values(), key=lambda root: (root.kind == "ide", root.kind))


def _bases(environment: Mapping[str, str], home: Path) -> list[Path]:
    """Every system's place is tried everywhere: a home may be mounted in WSL or a container."""
    bases = [Path(v) for name in ("LOCALAPPDATA", "XDG_DATA_HOME") if (v := environment.get(name))]
    usual = ("AppData/Local", "Library/Application Support", ".local/share", ".config")
    return bases + [home / name for name in usual]


def _resolve(path: str | Path) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _check_ide_root(given: str) -> None:
    if Path(given).name.lower() != "data":
        raise UserError(
            f"{given} is not the IDE's Data folder. Give the path that ends in "
            f"{Path('CodeBuddyExtension', 'Data')}."
        )
