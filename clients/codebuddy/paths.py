"""Where the engine of CodeBuddy and WorkBuddy keeps its files."""

from pathlib import Path

from buddyledger.sdk import Environment, RootKind

# The engine's request ids, which its transcripts and its spans both state.
REQUEST_IDS = "codebuddy"
ENGINE_KINDS = ("codebuddy", "workbuddy")
_HOLDS_PROJECTS = "the folder that holds `projects`"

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
)


def settings_path(environment: Environment, home: Path) -> Path:
    """The command line's settings. WorkBuddy sets the variable too, to a folder of its own."""
    moved = environment.get("CODEBUDDY_CONFIG_DIR")
    is_own = moved != environment.get("WORKBUDDY_CONFIG_DIR")
    return Path(moved if moved and is_own else home / ".codebuddy") / "settings.json"
