"""Reads a file from its cursor: as lines that are appended, or as a document that is rewritten."""

import os
from collections.abc import Callable
from typing import BinaryIO

from buddyledger.localsources.files import Reading
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import key_of
from buddyledger.usage.jsontext import MAX_RECORD_BYTES, TOO_LARGE
from buddyledger.usage.records import Cursor

# A pass stops here, so that one huge file is committed in pieces.
PASS_BYTES = 32 * 2**20
_SAMPLE_BYTES = 4096
_BUFFER_BYTES = 2**18


def read_lines(reading: Reading, start: Callable[[], Callable[[bytes, int], None]]) -> None:
    """Hand each new line to the function that `start` returns once the cursor is settled."""
    cursor = reading.cursor
    with open(reading.file.path, "rb", buffering=_BUFFER_BYTES) as stream:
        if cursor.fingerprint and _was_rewritten(stream, reading):
            cursor.position, cursor.line, cursor.memory = 0, 0, ""
            cursor.revision += 1
        reading.batch.reread[cursor.path] = cursor.line
        take = start()
        stream.seek(cursor.position)
        position, number = cursor.position, cursor.line
        stop, readline = position + PASS_BYTES, stream.readline
        while position < stop and (line := readline(MAX_RECORD_BYTES + 1)):
            length, complete = len(line), line[-1] == 10
            try:
                if length > MAX_RECORD_BYTES:
                    while not complete and (line := readline(_BUFFER_BYTES)):
                        length, complete = length + len(line), line[-1] == 10
                    raise InvalidRecord("too_large", f"the line is {TOO_LARGE}")
                if not line.isspace():
                    take(line, number + 1)
            except InvalidRecord as error:
                # A last line that does not parse yet is still being written.
                if complete or error.code != "bad_json" or b"}\r{" in line:
                    reading.skip(error, number + 1)
            if not complete:
                break
            position, number = position + length, number + 1
        cursor.position, cursor.line = position, number
        cursor.fingerprint = _fingerprint(stream, cursor)
        cursor.stamp = reading.file.stamp if position < stop else ""


def _was_rewritten(stream: BinaryIO, reading: Reading) -> bool:
    cursor = reading.cursor
    # A file that changed without growing was edited, perhaps between the sampled ends.
    if cursor.stamp and reading.file.size <= int(cursor.stamp.split()[0]):
        return True
    return _fingerprint(stream, cursor) != cursor.fingerprint


def _fingerprint(stream: BinaryIO, cursor: Cursor) -> str:
    """The file's identity and both ends of what was read. Forks start alike, so one is too few."""
    length = min(cursor.position, _SAMPLE_BYTES)
    ends = []
    for position in (0, cursor.position - length):
        stream.seek(position)
        ends.append(stream.read(length).hex())
    return key_of(os.fstat(stream.fileno()).st_ino, *ends)


def read_document(reading: Reading, take: Callable[[bytes], None]) -> None:
    cursor = reading.cursor
    with open(reading.file.path, "rb") as stream:
        too_large = os.fstat(stream.fileno()).st_size > MAX_RECORD_BYTES
        data = b"" if too_large else stream.read()
    cursor.revision += bool(cursor.stamp)
    cursor.stamp = reading.file.stamp
    reading.batch.reread[cursor.path] = 0
    try:
        if too_large:
            raise InvalidRecord("too_large", f"the file is {TOO_LARGE}")
        if data:  # A file rewritten in place is empty for a moment.
            take(data)
    except InvalidRecord as error:
        reading.skip(error, None)
