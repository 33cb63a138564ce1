"""Splits a file given to `import` into records, whatever their framing."""

import codecs
import gzip
import io
import itertools
import zlib
from collections.abc import Iterator
from typing import IO, Literal, NamedTuple

import msgspec

from buddyledger.localsources.compressed import UntilDamaged
from buddyledger.model.errors import InvalidRecord
from buddyledger.sdk.jsontext import MAX_RECORD_BYTES, TOO_LARGE, decode

_GZIP = b"\x1f\x8b"
_SSE_FIELDS = (b"event:", b"id:", b"retry:", b":")
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_VALUE = msgspec.json.Decoder(msgspec.Raw)
_MAX_ITEMS = 1_000_000


class Record(NamedTuple):
    """One record. `number` is its line, or its place among protobuf messages or in a JSON array."""

    number: int
    framing: Literal["json", "protobuf", "end_of_stream"]
    data: bytes | InvalidRecord


def records(file: io.BufferedReader) -> Iterator[Record]:
    stream: io.BufferedIOBase = file
    if file.peek(2).startswith(_GZIP):
        stream = gzip.GzipFile(fileobj=file)
    reader = UntilDamaged(stream, gzip.BadGzipFile, zlib.error)
    buffered = io.BufferedReader(reader, 2**20)
    # A length within the limit starts with a byte that no text starts with, and then comes field 1.
    head = buffered.peek(5)
    if len(head) > 4 and head[0] <= MAX_RECORD_BYTES >> 24 and head[4] == 0x0A:
        yield from _messages(buffered)
    else:
        yield from _text(buffered)
    if reader.damaged:
        yield Record(0, "json", InvalidRecord("bad_file", "the gzip data is damaged or cut short"))


def _messages(stream: IO[bytes]) -> Iterator[Record]:
    for number in itertools.count(1):
        prefix = stream.read(4)
        if not prefix:
            return
        length = int.from_bytes(prefix, "big")
        if length > MAX_RECORD_BYTES:
            yield Record(number, "protobuf", InvalidRecord("too_large", f"a message {TOO_LARGE}"))
            return
        data = stream.read(length)
        if len(prefix) < 4 or len(data) < length:
            yield Record(number, "protobuf", InvalidRecord("bad_file", "the file is cut short"))
            return
        yield Record(number, "protobuf", data)


def _text(stream: IO[bytes]) -> Iterator[Record]:
    head = stream.read(MAX_RECORD_BYTES + 1).removeprefix(codecs.BOM_UTF8)
    try:
        is_array = head[:64].lstrip().startswith(b"[") and head.count(b",") < _MAX_ITEMS
        items = decode(_ITEMS, head) if is_array else [decode(_VALUE, head)]
    except InvalidRecord:
        items = []
    if items and not stream.peek(1):  # type: ignore[attr-defined]
        yield from (Record(n, "json", bytes(item)) for n, item in enumerate(items, 1))
        return
    for number, line in enumerate(_lines(io.BytesIO(head), stream), 1):
        if line is None:
            yield Record(number, "json", InvalidRecord("too_large", f"the line is {TOO_LARGE}"))
            continue
        # Server-sent events may also end their lines with a carriage return alone.
        is_event = line.lstrip().startswith((b"data:", *_SSE_FIELDS))
        for part in line.split(b"\r") if is_event else (line,):
            if (text := part.strip()) and not text.startswith(_SSE_FIELDS):
                text = text.removeprefix(b"data:").lstrip()
                yield Record(number, "end_of_stream" if text == b"[DONE]" else "json", text)


def _lines(head: IO[bytes], rest: IO[bytes]) -> Iterator[bytes | None]:
    """The lines of both streams as one, with None for a line that is too long."""

    def read() -> bytes:
        line = head.readline(MAX_RECORD_BYTES + 1)
        if line.endswith(b"\n"):
            return line
        return line + rest.readline(MAX_RECORD_BYTES + 1 - len(line))

    while line := read():
        if len(line) <= MAX_RECORD_BYTES:
            yield line
            continue
        while line and not line.endswith(b"\n"):
            line = read()
        yield None
