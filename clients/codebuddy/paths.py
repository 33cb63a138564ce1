"""Where CodeBuddy, WorkBuddy and the IDE keep their files."""

from pathlib import Path

from buddyledger.usage.client import Environment, RootKind
from buddyledger.usage.errors import UserError

# The engine's request ids, which its transcripts and its spans both state.
REQUEST_IDS = "codebuddy"
ENGINE_KINDS = ("codebuddy", "workbuddy")
_DATA_VARIABLES = ("LOCALAPPDATA", "XDG_DATA_HOME")
_HOLDS_PROJECTS = "the folder that holds `projects`"


def _ide_folders(environment: Environment, home: Path) -> list[Path]:
    """Every system's place is tried everywhere: a home may be mounted in WSL or a container."""
    bases = [Path(value) for name in _DATA_VARIABLES if (value := environment.get(name))]
    usual = ("AppData/Local", "Library/Application Support", ".local/share", ".config")
    return [base / "CodeBuddyExtension" / "Data" for base in bases + [home / n for n in usual]]


def _check_ide_root(given: str) -> None:
    if Path(given).name.lower() != "data":
        raise UserError(
            f"{given} is not the IDE's Data folder. Give the path that ends in "
            f"{Path('CodeBuddyExtension', 'Data')}."
        )


ROOTS = (
    RootKind(
        "codebuddy",
        "codebuddy",
        "More CodeBuddy folders.",
        _HOLDS_PROJECTS,
        lambda _, home: [home / ".codebuddy"],
        moved_by="CODEBUDDY_CONFIG_DIR",
    ),
    RootKind(
        "workbuddy",
        "workbuddy",
        "More WorkBuddy folders.",
        _HOLDS_PROJECTS,
        lambda _, home: [home / ".workbuddy", home / ".workbuddy-ai"],
        moved_by="WORKBUDDY_CONFIG_DIR",
    ),
    RootKind(
        "ide",
        "codebuddy",
        "More of the IDE's Data folders.",
        "the Data folder",
        _ide_folders,
        variables=_DATA_VARIABLES,
        check=_check_ide_root,
    ),
)
