"""Where the engine of CodeBuddy and WorkBuddy keeps its files."""

from buddyledger.usage.client import RootKind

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
