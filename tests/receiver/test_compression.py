import random

import cramjam
import pytest

from buddyledger.model.errors import InvalidRecord
from buddyledger.receiver.compression import decompress

CONTENT = random.Random(0).randbytes(500) * 400
each_compression = pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("gzip", cramjam.gzip.compress),
        ("deflate", cramjam.zlib.compress),
        ("zlib", cramjam.zlib.compress),
        ("zstd", cramjam.zstd.compress),
        ("lz4", cramjam.lz4.compress),
        ("snappy", cramjam.snappy.compress_raw),
        ("snappy", cramjam.snappy.compress),
        ("x-snappy-framed", cramjam.snappy.compress),
    ],
)


@each_compression
def test_content_may_reach_the_limit_and_not_pass_it(name, compress):
    body = bytes(compress(CONTENT))
    assert decompress(body, name, len(CONTENT)) == CONTENT
    for limit in (len(CONTENT) - 1, len(CONTENT) - 100, 70_000, 10):
        assert decompress(body, name, limit) is None


@each_compression
def test_a_body_that_is_cut_short_is_refused(name, compress):
    body = bytes(compress(CONTENT))
    for length in (len(body) - 1, len(body) // 2):
        with pytest.raises(InvalidRecord, match="cut short"):
            decompress(body[:length], name, 2**20)
