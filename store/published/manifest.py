"""The manifest, which names one complete snapshot of the published files."""

from pathlib import Path

import msgspec

MANIFEST = "manifest.json"
# No view shows these parts. They tell the lake which of the rows that it holds were forgotten.
FORGOTTEN = "forgotten"


class PublishedFile(msgspec.Struct):
    name: str
    signature: str  # Of what it should hold.
    stamp: str  # Of the file as it was written.


class Manifest(msgspec.Struct):
    tables: dict[str, list[str]] = {}
    parts: dict[str, PublishedFile] = {}
    retired: dict[str, float] = {}  # When each replaced file left the manifest.

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=cls)
