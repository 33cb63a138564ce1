"""One line of `doctor`."""

from typing import Literal

import msgspec


class Finding(msgspec.Struct):
    level: Literal["ok", "note", "problem"]
    message: str
    remedy: str | None = None
    details: list[str] = []
