"""Where Claude Code keeps its transcripts: in its own root, and in those of apps that run it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from buddyledger.clients.claude_code.names import PRODUCT
from buddyledger.sdk import Environment, Format, Names, RootKind

_PROJECTS = "projects"
_TASKS = "local-agent-mode-sessions"
_APP_VARIABLES = ("APPDATA", "LOCALAPPDATA", "XDG_CONFIG_HOME")
# One level more than a task's root has been reported to lie at: `<id>/<id>/local_<id>/.claude`.
_MAX_ROOT_DEPTH = 5

ROOT = RootKind(
    "claude_code",
    PRODUCT,
    "More Claude Code folders.",
    "the folder that holds `projects`",
    lambda _, home: [home / ".claude"],
    moved_by="CLAUDE_CONFIG_DIR",
)


def _app_folders(environment: Environment, home: Path) -> list[Path]:
    """Every system's place is tried everywhere: a home may be mounted in WSL or a container."""
    data = [Path(value) for name in _APP_VARIABLES if (value := environment.get(name))]
    usual = ("Library/Application Support", "AppData/Roaming", "AppData/Local", ".config")
    data += [home / name for name in usual]
    packages = (folder / "Packages" for folder in data if folder.name == "Local")
    data += [found for p in packages for found in p.glob("Claude_*/LocalCache/Roaming")]
    xcode = home / "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig"
    return [xcode, *(folder / app / _TASKS for folder in data for app in ("Claude", "Claude-3p"))]


# These apps choose their own roots, whatever `CLAUDE_CONFIG_DIR` says. Cowork has one a task.
APP_ROOT = RootKind(
    "claude_app",
    PRODUCT,
    "More folders in which Claude Desktop or Xcode keep Claude Code's files.",
    f"Claude Desktop's `{_TASKS}`, or Xcode's `ClaudeAgentConfig`",
    _app_folders,
    variables=_APP_VARIABLES,
)


def is_transcript(names: Names) -> bool:
    return names[-1].endswith(".jsonl") and (len(names) <= 2 or "subagents" in names)


def is_compaction_record(names: Names) -> bool:
    return names[-2:] == ("model-calls", "calls.jsonl.record")


def holds_calls(folder: Names) -> bool:
    """Whether a folder may hold calls. Below a session's, all but `subagents` is tools' output."""
    return len(folder) <= 2 or folder[2] == "subagents"


def session_of(path: str, names: Names) -> str:
    at = names.index("subagents") if "subagents" in names else 0
    return names[at - 1].removesuffix(".jsonl")


def _below_projects(names: Names) -> Names | None:
    """The part below `projects` of a path in an app's root, or None if it lies elsewhere.

    A task's other files are never read. Its `audit.jsonl` only repeats the replies.
    """
    start = names.index(".claude") + 1 if ".claude" in names else 0
    return names[start + 1 :] if names[start : start + 1] == (_PROJECTS,) else None


def _app_enters(names: Names) -> bool:
    if (below := _below_projects(names)) is not None:
        return holds_calls(below)
    if ".claude" in names:
        return names[-1] == ".claude"
    # A task's other folders hold the user's own files.
    return len(names) < _MAX_ROOT_DEPTH and not any(n.startswith("local_") for n in names[:-1])


def _app_wants(wants: Callable[[Names], bool], names: Names) -> bool:
    below = _below_projects(names)
    return wants(below) if below else False


def in_apps(form: Format) -> Format:
    """A format of `projects`, as it lies below an app's root."""
    return form._replace(
        kinds=(APP_ROOT.name,),
        folder="",
        wants=partial(_app_wants, form.wants),
        enters=_app_enters,
        watched=False,  # A task keeps changing its own files there, and each would start a scan.
    )
