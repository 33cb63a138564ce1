"""Where Qwen Code keeps its chats and its usage files."""

import os
from pathlib import Path

from buddyledger.sdk import Environment, RootKind

NAME = "qwen-code"
_HOME_VARIABLE, _RUNTIME_VARIABLE = "QWEN_HOME", "QWEN_RUNTIME_DIR"


def _usual(environment: Environment, home: Path) -> list[Path]:
    """The client's home and its runtime folder. The home keeps what was written before that."""
    folders = environment.get(_HOME_VARIABLE) or home / ".qwen", environment.get(_RUNTIME_VARIABLE)
    return [Path(folder) for folder in folders if folder]


ROOT = RootKind(
    "qwen_code",
    NAME,
    "More Qwen Code folders.",
    "the folder that holds `projects` and `usage`",
    _usual,
    variables=(_HOME_VARIABLE, _RUNTIME_VARIABLE),
)


def may_follow(target: str) -> bool:
    """Follow no link to the root's credentials or settings."""
    return target.endswith(".jsonl") or os.path.isdir(target)
