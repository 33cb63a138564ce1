"""The random id that names this machine's records. It is made once, and kept in the data folder."""

import secrets
from pathlib import Path

from buddyledger.internal.files import replace_file
from buddyledger.store import layout


def machine_id(folder: Path) -> str:
    path = folder / layout.MACHINE_ID
    if not path.exists():
        replace_file(path, secrets.token_hex(6).encode())
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()
