"""Reads a file from its cursor: as lines that are appended, or as a document that is rewritten.

A file of lines whose name ends in `.zst` is unpacked as it is read.
"""

import os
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
_BUFFER_BYTES = 2**18


def read(reading: FilePass) -> None:
    with open(reading.path, "rb", buffering=_BUFFER_BYTES) as stream:
        if reading.file.format.layout == "document":
            _read_document(reading, stream)
        elif reading.path.endswith(compressed.ZSTD_SUFFIX):
            _read_compressed(reading, stream)
        else:
            _read_appended(reading, stream)


def _load_state(reading: FilePass) -> msgspec.Struct:
    return msgspec.json.decode(reading.cursor.memory or "{}", type=reading.file.format.state)


def _save_state(reading: FilePass, state: msgspec.Struct) -> None:
    reading.cursor.memory = msgspec.json.encode(state).decode()


def _start_anew(cursor: Cursor) -> None:
    cursor.position, cursor.line, cursor.memory = 0, 0, ""
    cursor.revision += 1


def _read_appended(reading: FilePass, stream: BinaryIO) -> None:
    """Its fingerprint is a checksum of all that was read, and the file's stamp at that time."""
    cursor = reading.cursor
    read_sum, _, stamp = cursor.fingerprint.partition(" ")
    checksum = int(read_sum or 0)
    if stamp not in ("", reading.file.stamp) and _was_rewritten(stream, reading, checksum):
        _start_anew(cursor)
        checksum = 0
    stream.seek(cursor.position)
    cursor.fingerprint = f"{_read_lines(reading, stream, checksum)} {reading.file.stamp}"


def _read_compressed(reading: FilePass, stream: BinaryIO) -> None:
    """Its cursor counts unpacked bytes, and holds only while the file is unchanged."""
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
    """The stream stands at the cursor. Returns the checksum, continued over the whole lines."""
    cursor = reading.cursor
    reading.batch.reread[cursor.path] = cursor.line
    state = _load_state(reading)
    take = reading.file.format.reader(reading, state).take
    position, number, complete = cursor.position, cursor.line, True
    stop, readline = position + PASS_BYTES, stream.readline
    while complete and position < stop and (line := readline(MAX_RECORD_BYTES + 1)):
        length, complete, reading.line = len(line), line[-1] == 10, number + 1
        summed = crc32(line, checksum)
        if not complete:
            _save_state(reading, state)  # This line will be read again, from the same state.
        try:
            if length > MAX_RECORD_BYTES:
                while not complete and (line := readline(_BUFFER_BYTES)):
                    length, complete = length + len(line), line[-1] == 10
                    summed = crc32(line, summed)
                raise InvalidRecord("too_large", f"the line is {TOO_LARGE}")
            if not line.isspace():
                take(line)
        except InvalidRecord as error:
            # A last line that does not parse yet is still being written.
            if complete or error.code != "bad_json" or b"}\r{" in line:
                reading.skip(error)
        if complete:
            position, number, checksum = position + length, number + 1, summed
    if complete:
        _save_state(reading, state)
    cursor.position, cursor.line = position, number
    cursor.stamp = reading.file.stamp if position < stop else ""
    return checksum


def _was_rewritten(stream: BinaryIO, reading: FilePass, checksum: int) -> bool:
    cursor = reading.cursor
    # The checksum leaves out an unterminated last line, which can only have been edited if the
    # file has not grown.
    size = int(cursor.stamp.split()[0]) if cursor.stamp else 0
    if cursor.position < size and reading.file.size <= size:
        return True
    found, left = 0, cursor.position
    while left and (block := stream.read(min(left, _BUFFER_BYTES))):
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
