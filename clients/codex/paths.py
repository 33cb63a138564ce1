"""Where Codex keeps its rollouts."""

import os

from buddyledger.sdk import Names, RootKind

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


def is_rollout(names: Names) -> bool:
    return names[-1].endswith(_ENDINGS)


def may_follow(target: str) -> bool:
    """Never to the login, which is `auth.json` or whatever that is itself a link to."""
    return target.endswith(_ENDINGS) or os.path.isdir(target)
