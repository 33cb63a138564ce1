"""Where Copilot CLI keeps its sessions."""

import os
from pathlib import Path

from buddyledger.sdk import Environment, RootKind

NAME = "copilot"


def _usual(environment: Environment, home: Path) -> list[Path]:
    return [home / ".copilot"]


ROOT = RootKind(
    NAME,
    NAME,
    "More Copilot CLI folders.",
    "the folder that holds `session-store.db` and `session-state`",
    _usual,
    moved_by="COPILOT_HOME",
)


def may_follow(target: str) -> bool:
    """No link leads to the root's settings, which can hold the login and keys."""
    return target.endswith((".jsonl", ".db")) or os.path.isdir(target)
