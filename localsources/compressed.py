"""Reads compressed files as streams, in bounded memory."""

import io
import os
import sys
from typing import BinaryIO

from buddyledger.model.errors import InvalidRecord

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_SUFFIX = ".zst"
# Logs shrink by tens of times, and a bomb by tens of thousands.
MAX_RATIO = 1000
MAX_UNPACKED_BYTES = 4 * 2**30
_ALWAYS_ALLOWED_BYTES = 4 * 2**20
_CHUNK_BYTES = 2**18


class UntilDamaged(io.RawIOBase):
    """Ends where a compressed file breaks off, so that the records before that still count."""

    def __init__(self, stream: io.BufferedIOBase, *errors: type[Exception]) -> None:
        self._stream = stream
        self._errors: tuple[type[Exception], ...] = (EOFError, *errors)
        self.damaged = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            data = b"" if self.damaged else self._stream.read1(len(buffer))
        except self._errors:
            data, self.damaged = b"", True
        buffer[: len(data)] = data
        return len(data)


def unpack(file: BinaryIO, position: int) -> "io.BufferedReader[UntilDamaged]":
    """A Zstandard file's content from a position on. The library bounds its window at 128 MiB."""
    file.seek(0)
    content = io.BufferedReader(UntilDamaged(zstd.ZstdFile(file), zstd.ZstdError), _CHUNK_BYTES)
    while position and (skipped := content.read(min(position, _CHUNK_BYTES))):
        position -= len(skipped)
    return content


def check_size(file: BinaryIO) -> None:
    """Refuse a bomb before any of it is parsed. The size that a file states may be false."""
    allowed = max(os.fstat(file.fileno()).st_size * MAX_RATIO, _ALWAYS_ALLOWED_BYTES)
    if unpack(file, min(allowed, MAX_UNPACKED_BYTES)).read(1):
        limits = f"{MAX_RATIO:,} times its size or {MAX_UNPACKED_BYTES // 2**30} GiB"
        raise InvalidRecord("too_large", f"the file unpacks to more than {limits}")
