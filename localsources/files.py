"""What every format's reader shares: the file, and the batch that it is filling."""

import os

import msgspec

from buddyledger.localsources.roots import Root
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import key_of
from buddyledger.usage.records import Batch, Cursor, Diagnostic, Observation, Source

MAX_DIAGNOSTICS = 1000


class SourceFile(msgspec.Struct, frozen=True, gc=False):
    path: str
    source: Source
    root: Root
    names: tuple[str, ...]  # Below the format's folder.
    size: int
    stamp: str


def stamp_of(status: os.stat_result) -> str:
    """Compared for equality only, so a clock that jumps hides no change."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def printable(path: str) -> str:
    """Without Windows' long-path prefix, and in Unicode, which a file name need not be."""
    path = path.replace("\\\\?\\UNC", "\\").removeprefix("\\\\?\\")
    return path if path.isascii() else path.encode(errors="backslashreplace").decode()


def unreadable(path: str, error: OSError) -> Diagnostic:
    return Diagnostic("unreadable", error.strerror or "cannot be read", printable(path))


class Reading:
    """One pass over one file."""

    def __init__(self, file: SourceFile, cursor: Cursor, machine: str) -> None:
        self.file, self.cursor, self.machine = file, cursor, machine
        self.file_key = key_of(machine, cursor.path)
        self.batch = Batch()
        self._kept: set[str] = set()

    def keep(self, observation: Observation, line: int | None) -> None:
        observation.machine = self.machine
        observation.file_key = self.file_key
        observation.line = line
        observation.revision = observation.revision or self.cursor.moves
        if revision := self.cursor.revision:
            # A rewritten file mostly repeats its observations. But a record that revises an
            # earlier one is new each time, or an edit to the earlier one would outrank it.
            if observation.call_key in self._kept:
                observation.revision = revision
            self._kept.add(observation.call_key)
        observation.seal()
        observation.revision = revision
        observation.path = self.cursor.path
        self.batch.observations.append(observation)

    def skip(self, error: InvalidRecord, line: int | None) -> None:
        diagnostics = self.batch.diagnostics
        if len(diagnostics) < MAX_DIAGNOSTICS:
            diagnostics.append(Diagnostic.of(error, self.cursor.path, line))
        elif len(diagnostics) == MAX_DIAGNOSTICS:
            message = f"more than {MAX_DIAGNOSTICS:,} bad records; the rest are not listed"
            diagnostics.append(Diagnostic(error.code, message, self.cursor.path, line))
