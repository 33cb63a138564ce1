"""Reads a file from its cursor: as lines that are appended, or as a document that is rewritten.

A file of lines whose name ends in `.zst` is unpacked as it is read. A database is passed on.
"""

import io
import os
from collections.abc import Callable
from typing import BinaryIO

import msgspec
from zlib_ng.zlib_ng import crc32  # Several times as fast as zlib's, with the same values.

from buddyledger.localsources import compressed
from buddyledger.localsources.files import FilePass
from buddyledger.model.errors import InvalidRecord
from buddyledger.model.records import Cursor
from buddyledger.sdk.jsontext import MAX_RECORD_BYTES, TOO_LARGE

# A pass stops here, so that one huge file is committed in pieces.
PASS_BYTES = 32 * 2**20
BUFFER_BYTES = 2**18


def read(reading: FilePass) -> None:
    if reading.cursor.memory:
        _check_state(reading)
    if reading.file.format.layout == "database":
        _read_database(reading)
        return
    with open(reading.path, "rb", buffering=0) as stream:
        if reading.file.format.layout == "document":
            _read_document(reading, stream)
        elif reading.path.endswith(compressed.ZSTD_SUFFIX):
            _read_compressed(reading, stream)
        else:
            _read_appended(reading, stream)


def _check_state(reading: FilePass) -> None:
    """Start the file anew if its saved state no longer fits the reader. Nothing is added twice."""
    try:
        _load_state(reading)
    except msgspec.DecodeError:
        _start_anew(reading.cursor)
        reading.cursor.fingerprint = ""


def _load_state(reading: FilePass) -> msgspec.Struct:
    return msgspec.json.decode(reading.cursor.memory or "{}", type=reading.file.format.state)


def _save_state(reading: FilePass, state: msgspec.Struct) -> None:
    reading.cursor.memory = msgspec.json.encode(state).decode()


def _start_anew(cursor: Cursor) -> None:
    cursor.position, cursor.line, cursor.memory = 0, 0, ""
    cursor.revision += 1


def _read_database(reading: FilePass) -> None:
    from buddyledger.localsources.database import read_tables  # Most users need no SQLite.

    state = _load_state(reading)
    read_tables(reading, reading.file.format.reader(reading, state).take)
    _save_state(reading, state)


def _read_appended(reading: FilePass, stream: BinaryIO) -> None:
    """The cursor's fingerprint is a checksum of all that was read, and the file's stamp then."""
    cursor = reading.cursor
    read_sum, _, stamp = cursor.fingerprint.partition(" ")
    checksum = int(read_sum or 0)
    if stamp not in ("", reading.file.stamp) and _was_rewritten(stream, reading, checksum):
        _start_anew(cursor)
        checksum = 0
    stream.seek(cursor.position)
    cursor.fingerprint = f"{_read_lines(reading, stream, checksum)} {reading.file.stamp}"


def _read_compressed(reading: FilePass, stream: BinaryIO) -> None:
    """The cursor counts unpacked bytes, and holds only while the file is unchanged."""
    cursor = reading.cursor
    if cursor.fingerprint not in ("", reading.file.stamp):
        _start_anew(cursor)
    cursor.fingerprint = reading.file.stamp
    try:
        if not cursor.position:
            compressed.check_size(stream)
    except InvalidRecord as error:
        reading.batch.reread[cursor.path], cursor.stamp = 0, reading.file.stamp
        reading.skip(error)
        return
    content = compressed.unpack(stream, cursor.position)
    _read_lines(reading, content)
    if content.raw.damaged:
        reading.line = None
        reading.skip(InvalidRecord("bad_file", "the Zstandard data is damaged or cut short"))


def _read_lines(reading: FilePass, stream: BinaryIO, checksum: int = 0) -> int:
    """Read on from the cursor, where the stream stands. Returns the checksum of the whole lines."""
    cursor = reading.cursor
    reading.batch.reread[cursor.path] = cursor.line
    state = _load_state(reading)
    take = reading.file.format.reader(reading, state).take
    stop, size = cursor.position + PASS_BYTES, min(BUFFER_BYTES, PASS_BYTES, MAX_RECORD_BYTES)
    # A line that goes on in the next block: its start, and the offset and checksum at its end.
    unfinished, offset, summed = bytearray(), cursor.position, checksum
    while cursor.position < stop and (block := stream.read(size)):
        lines = io.BytesIO(block).readlines()
        rest = b"" if block.endswith(b"\n") else lines.pop()
        offset += len(block)
        if lines:
            checksum = summed = crc32(memoryview(block)[: len(block) - len(rest)], summed)
            lines[0], unfinished = b"".join((unfinished, lines[0])), bytearray()
            _take_lines(reading, take, lines)
            cursor.position, cursor.line = offset - len(rest), cursor.line + len(lines)
        summed = crc32(rest, summed)
        if len(unfinished) <= MAX_RECORD_BYTES:
            unfinished += rest
    _save_state(reading, state)  # An unfinished line will be read again, from this state.
    cursor.stamp = reading.file.stamp if cursor.position < stop else ""
    if unfinished and cursor.stamp:
        _take_lines(reading, take, [bytes(unfinished)], finished=False)
    return checksum


def _take_lines(
    reading: FilePass, take: Callable[[bytes], None], lines: list[bytes], *, finished: bool = True
) -> None:
    for number, line in enumerate(lines, reading.cursor.line + 1):
        reading.line = number
        try:
            if len(line) > MAX_RECORD_BYTES:
                raise InvalidRecord("too_large", f"the line is {TOO_LARGE}")
            if not line.isspace():
                take(line)
        except InvalidRecord as error:
            # A last line that does not parse yet is still being written.
            if finished or error.code != "bad_json" or b"}\r{" in line:
                reading.skip(error)


def _was_rewritten(stream: BinaryIO, reading: FilePass, checksum: int) -> bool:
    cursor = reading.cursor
    # The checksum leaves out an unterminated last line, which can only have been edited if the
    # file has not grown.
    size = int(cursor.stamp.split()[0]) if cursor.stamp else 0
    if cursor.position < size and reading.file.size <= size:
        return True
    found, left = 0, cursor.position
    while left and (block := stream.read(min(left, BUFFER_BYTES))):
        found, left = crc32(block, found), left - len(block)
    return bool(left) or found != checksum


def _read_document(reading: FilePass, stream: BinaryIO) -> None:
    cursor = reading.cursor
    too_large = os.fstat(stream.fileno()).st_size > MAX_RECORD_BYTES
    data = b"" if too_large else stream.read()
    stream.close()  # Windows would keep the client from replacing the file.
    cursor.revision += bool(cursor.stamp)
    cursor.stamp = reading.file.stamp
    reading.batch.reread[cursor.path] = 0
    state = _load_state(reading)
    try:
        if too_large:
            raise InvalidRecord("too_large", f"the file is {TOO_LARGE}")
        if data:  # A file rewritten in place is empty for a moment.
            reading.file.format.reader(reading, state).take(data)
    except InvalidRecord as error:
        reading.skip(error)
    _save_state(reading, state)
