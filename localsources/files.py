"""A file that was found, and the batch that a pass over it fills."""

from functools import cache

import msgspec

from buddyledger.internal.files import printable
from buddyledger.model.errors import ClientFault, InvalidRecord
from buddyledger.model.keys import key_of
from buddyledger.model.records import Batch, Cursor, Diagnostic, FileState, Observation
from buddyledger.model.windows import WindowReading
from buddyledger.sdk.client import Format, Names, Root
from buddyledger.sdk.folders import read_workplace

MAX_DIAGNOSTICS = 1000


class SourceFile(msgspec.Struct, frozen=True, gc=False):
    path: str
    client: str | None
    format: Format
    root: Root
    names: Names
    size: int
    modified_ns: int
    stamp: str
    context: str = ""

    @property
    def state(self) -> FileState:
        return self.stamp, self.root.kind, self.format.version


def client_fault(path: str, client: str | None, error: Exception) -> Diagnostic:
    return Diagnostic.of(ClientFault(client, error), printable(path))


def unreadable(path: str, error: OSError) -> Diagnostic:
    return Diagnostic("unreadable", error.strerror or "cannot be read", printable(path))


@cache
def _folder_of(root: str) -> str:
    return read_workplace(printable(root)).folder or ""


class FilePass:
    """The `Reading` that a client's reader is given."""

    def __init__(self, file: SourceFile, cursor: Cursor, machine: str) -> None:
        self.file, self.cursor, self._machine = file, cursor, machine
        self.path, self.root, self.context = file.path, file.root, file.context
        self.names = tuple(map(printable, file.names))
        self.line: int | None = None
        self.batch = Batch()
        self._file_key = key_of(machine, cursor.path)

    def keep(self, observation: Observation) -> None:
        observation.client = self.file.client
        observation.format = observation.format or self.file.format.name
        observation.machine = self._machine
        observation.path, observation.file_key = self.cursor.path, self._file_key
        observation.line, observation.revision = self.line, self.cursor.revision
        self.batch.observations.append(observation.seal())

    def keep_window(self, reading: WindowReading) -> None:
        reading.product, reading.subscription = self.root.product, _folder_of(self.root.path)
        self.batch.windows.append(reading)

    def skip(self, error: InvalidRecord) -> None:
        diagnostics = self.batch.diagnostics
        if len(diagnostics) < MAX_DIAGNOSTICS:
            diagnostics.append(Diagnostic.of(error, self.cursor.path, self.line))
        elif len(diagnostics) == MAX_DIAGNOSTICS:
            message = f"more than {MAX_DIAGNOSTICS:,} bad records; the rest are not listed"
            diagnostics.append(Diagnostic(error.code, message, self.cursor.path, self.line))
