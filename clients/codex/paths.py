"""Where Codex keeps its rollouts."""

import os
from pathlib import Path

from buddyledger.sdk import Environment, Names, RootKind

PRODUCT = "codex"
FOLDERS = ("sessions", "archived_sessions")
_ENDINGS = (".jsonl", ".jsonl.zst")

ROOT = RootKind(
    "codex",
    PRODUCT,
    "More Codex folders.",
    "the folder that holds `sessions`",
    lambda _, home: [home / ".codex"],
    moved_by="CODEX_HOME",
)

_CACHE_VARIABLES = ("LOCALAPPDATA", "XDG_CACHE_HOME")


def _ide_folders(environment: Environment, home: Path) -> list[Path]:
    """Every system's place is tried everywhere: a home may be mounted in WSL or a container."""
    caches = [Path(value) for name in _CACHE_VARIABLES if (value := environment.get(name))]
    caches += [home / name for name in ("Library/Caches", ".cache", "AppData/Local")]
    return [home / "Library/Developer/Xcode/CodingAssistant", *(c / "JetBrains" for c in caches)]


# These IDEs give Codex a home of its own, whatever `CODEX_HOME` says.
IDE_ROOT = RootKind(
    "codex_ide",
    PRODUCT,
    "More folders in which Xcode or JetBrains' IDEs keep Codex's files.",
    "Xcode's `CodingAssistant` folder, or the `JetBrains` folder of caches",
    _ide_folders,
    variables=_CACHE_VARIABLES,
)


def is_rollout(names: Names) -> bool:
    return names[-1].endswith(_ENDINGS)


def _below_home(names: Names) -> Names | None:
    """The names below Xcode's `codex`, or JetBrains' `<product and version>/aia/codex`."""
    if names[0] == "codex":
        return names[1:]
    return names[3:] if names[1:3] == ("aia", "codex") else None


def leads_to_rollouts(names: Names) -> bool:
    if (below := _below_home(names)) is None:
        return names[1:] in ((), ("aia",))
    return not below or below[0] in FOLDERS


def is_rollout_of_ide(names: Names) -> bool:
    return len(_below_home(names) or ()) > 1 and is_rollout(names)


def may_follow(target: str) -> bool:
    """Follow links only to rollouts and folders, so never to `auth.json` or to its own target."""
    return target.endswith(_ENDINGS) or os.path.isdir(target)
