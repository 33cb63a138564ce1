"""Where OpenCode keeps its data. It follows the XDG variables on every system."""

import os
from pathlib import Path

from buddyledger.sdk import Environment, RootKind

NAME = "opencode"


def _usual(environment: Environment, home: Path) -> list[Path]:
    root = Path(environment.get("XDG_DATA_HOME") or home / ".local" / "share") / NAME
    database = environment.get("OPENCODE_DB")
    return [root, root / database] if database else [root]


ROOT = RootKind(
    NAME,
    NAME,
    "More OpenCode folders or databases.",
    "the folder that holds `opencode.db`",
    _usual,
    variables=("XDG_DATA_HOME", "OPENCODE_DB"),
)


def may_follow(target: str) -> bool:
    """Follow no link to `auth.json` or `mcp-auth.json`."""
    return not os.path.basename(target).endswith("auth.json")
