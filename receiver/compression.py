"""Unpacks, up to a limit, each compression that the Collector's HTTP exporter can send."""

import mmap
import secrets
from collections.abc import Callable
from typing import Any

import cramjam

from buddyledger.model.errors import InvalidRecord

_SNAPPY_FRAME = b"\xff\x06\x00\x00sNaPpY"
# By `Content-Encoding`. Each writes into a buffer, and returns how many bytes it wrote.
CODECS: dict[str, Callable[[bytes, Any], int]] = {
    "gzip": cramjam.gzip.decompress_into,
    "deflate": cramjam.zlib.decompress_into,
    "zlib": cramjam.zlib.decompress_into,
    "zstd": cramjam.zstd.decompress_into,
    "lz4": cramjam.lz4.decompress_into,
    "snappy": cramjam.snappy.decompress_raw_into,
    "x-snappy-framed": cramjam.snappy.decompress_into,
}


def decompress(body: bytes, compression: str, limit: int) -> bytes | None:
    """The content, or None if it has more than `limit` bytes."""
    if compression == "snappy" and body.startswith(_SNAPPY_FRAME):
        compression = "x-snappy-framed"  # What older Collectors mean by that name.
    # The library has one error for damage and for a full buffer. Only the latter reaches the mark.
    mark = secrets.token_bytes(16)
    with mmap.mmap(-1, limit + len(mark)) as buffer:  # It takes memory only as it is written.
        buffer[limit:] = mark
        try:
            if compression == "snappy" and cramjam.snappy.decompress_raw_len(body) > limit:
                return None
            size = CODECS[compression](body, buffer)
        except cramjam.DecompressionError:
            if buffer[limit:] != mark:
                return None
            raise InvalidRecord("bad_compression", "the body is damaged or cut short") from None
        return buffer[:size] if size <= limit else None
