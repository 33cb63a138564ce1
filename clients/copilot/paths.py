"""Where Copilot CLI keeps its sessions."""

import os

from buddyledger.sdk import RootKind

NAME = "copilot"


ROOT = RootKind(
    NAME,
    NAME,
    "More Copilot CLI folders.",
    "the folder that holds `session-store.db` and `session-state`",
    lambda _, home: [home / ".copilot"],
    moved_by="COPILOT_HOME",
)


def may_follow(target: str) -> bool:
    """Follow no link to the root's settings, which can hold the login and keys."""
    return target.endswith((".jsonl", ".db")) or os.path.isdir(target)
