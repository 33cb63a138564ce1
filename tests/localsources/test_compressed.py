"""A compressed file of lines reads like the plain one, within bounds."""

import json
import random
import tracemalloc

import pytest

from buddyledger.localsources import compressed, tail
from buddyledger.localsources.compressed import zstd


def lines(*numbers, padding=0):
    chance, text = random.Random(0), ""
    for n in numbers:
        usage = {"input_tokens": n, "output_tokens": 2}
        payload = {"response_id": f"resp_{n:016}", "usage": usage}
        payload["text"] = chance.randbytes(padding).hex()
        line = {"timestamp": "2026-01-01T00:00:00Z", "type": "token_usage_record"}
        text += json.dumps(line | {"payload": payload}) + "\n"
    return text.encode()


def inputs(local):
    return [input_tokens for input_tokens, _ in local.counts()]


@pytest.fixture
def path(local):
    folder = local.home / ".codex" / "sessions"
    folder.mkdir(parents=True)
    return folder / "rollout-a.jsonl.zst"


def test_frames_and_passes_lose_no_line(local, path, monkeypatch):
    monkeypatch.setattr(tail, "PASS_BYTES", 300)
    data = lines(*range(1, 10))
    path.write_bytes(zstd.compress(data[:500]) + zstd.compress(data[500:-1]))
    local.scan()
    assert (inputs(local), local.diagnostics()) == (list(range(1, 10)), [])
    assert local.scan().files == 0


def test_a_replaced_file_is_read_from_its_start(local, path):
    for numbers in ((1,), (2, 3)):
        path.write_bytes(zstd.compress(lines(*numbers)))
        local.scan()
    assert inputs(local) == [1, 2, 3]


def test_a_cut_file_counts_up_to_the_cut_until_it_is_whole(local, path):
    packed = zstd.compress(lines(1, 2, 3, padding=200_000))
    path.write_bytes(packed[: len(packed) // 2])
    local.scan()
    assert (inputs(local), local.diagnostics()) == ([1], [(None, "bad_file")])
    path.write_bytes(packed)
    local.scan()
    assert (inputs(local), local.diagnostics()) == ([1, 2, 3], [])


# The second is a frame that asks for a window of 2 GiB.
@pytest.mark.parametrize("data", [lines(1), b"\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00\n"])
def test_what_cannot_be_unpacked_is_named(local, path, data):
    path.write_bytes(data)
    local.scan()
    assert local.diagnostics() == [(None, "bad_file")]


def test_a_bomb_is_refused_in_little_memory_and_loses_no_other_file(local, path):
    path.write_bytes(zstd.compress(b"\n" * 2**24) * 64)
    path.with_name("rollout-b.jsonl").write_bytes(lines(1))
    tracemalloc.start()
    try:
        local.scan()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (inputs(local), local.diagnostics()) == ([1], [(None, "too_large")])
    assert peak < 2**24
    assert local.scan().files == 0


def test_the_unpacked_size_has_a_limit_of_its_own(local, path, monkeypatch):
    monkeypatch.setattr(compressed, "MAX_UNPACKED_BYTES", len(lines(1, 2)))
    path.write_bytes(zstd.compress(lines(1, 2)))
    path.with_name("rollout-b.jsonl.zst").write_bytes(zstd.compress(lines(3, 4, 5)))
    local.scan()
    assert (inputs(local), local.diagnostics()) == ([1, 2], [(None, "too_large")])
