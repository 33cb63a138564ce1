"""A folder of published files: immutable Parquet files, and a manifest that is swapped last."""

import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from buddyledger.internal.files import make_durable, replace_file
from buddyledger.store.engine import Connection, literal
from buddyledger.store.published.manifest import FORGOTTEN, MANIFEST, Manifest, PublishedFile
from buddyledger.store.published.views import TABLES

# How long a reader may go on using a snapshot that has been replaced.
GRACE_SECONDS = 180
# Each writing thread holds a row group or two in memory, and all must fit the default `memory_mb`.
_ROW_GROUP = 8192
_OWN_NAME = re.compile(
    f"({'|'.join((*TABLES, FORGOTTEN))})" + r"(-[\d-]+|-none)?\.[0-9a-f]{8}\.parquet"
)


class PublishedFolder:
    """One change of the folder, from its present snapshot to the next.

    With `anew`, no present file is taken as current. Several threads may `write` at once.
    """

    def __init__(self, path: Path, *, anew: bool = False) -> None:
        path.mkdir(mode=0o700, exist_ok=True)
        self._path, self._anew = path, anew
        # Whoever was given the folder to read may read its files.
        self._mode = path.stat().st_mode & 0o644
        self._written: list[Path] = []
        try:
            self._before = Manifest.read(path)
        except (OSError, ValueError):
            self._before = Manifest()

    def current(self, key: str, signature: str) -> PublishedFile | None:
        """The part's file, if it holds what it should and is as it was written."""
        file = None if self._anew else self._before.parts.get(key)
        if file and file.signature == signature and file.stamp == _stamp(self._path / file.name):
            return file
        return None

    def write(self, db: Connection, key: str, signature: str, query: str) -> PublishedFile:
        path = self._path / f"{key}.{secrets.token_hex(4)}.parquet"
        self._written.append(path)
        db.execute(
            f"COPY ({query}) TO {literal(path)} "
            f"(FORMAT parquet, ROW_GROUP_SIZE {_ROW_GROUP}, USE_TMP_FILE false)"
        )
        make_durable(path, self._mode)
        return PublishedFile(path.name, signature, _stamp(path))

    def swap(self, tables: dict[str, list[str]], files: dict[str, PublishedFile]) -> None:
        """Make these files, by their parts' keys, the snapshot that readers see."""
        after = Manifest(tables, files, self._retire(files))
        self.write_if_changed(MANIFEST, msgspec.json.encode(after, order="sorted"))
        self._written.clear()

    def discard(self) -> None:
        """Delete the files that were written but not swapped in, so failures fill no disk."""
        for path in self._written:
            path.unlink(missing_ok=True)

    def write_if_changed(self, name: str, data: bytes) -> None:
        path = self._path / name
        with suppress(OSError):
            if path.read_bytes() == data and path.stat().st_mode & 0o444 == self._mode & 0o444:
                return
        replace_file(path, data, self._mode)

    def _retire(self, files: dict[str, PublishedFile]) -> dict[str, float]:
        """Delete the files that have been out of the manifest for long, and date the others."""
        now, retired = time.time(), {}
        current = {file.name for file in files.values()}
        for path in self._path.glob("*.parquet"):
            if path.name not in current and _OWN_NAME.fullmatch(path.name):
                since = retired[path.name] = self._before.retired.get(path.name, now)
                if abs(now - since) > GRACE_SECONDS:
                    with suppress(PermissionError):  # Windows, while a reader has it open.
                        path.unlink()
                        del retired[path.name]
        return retired


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_mode:o}"
