"""Stored ids and keys must never change."""

import msgspec
import pytest
from msgspec.structs import replace

from buddyledger.model.keys import digest, key_of, request_key, turn_key
from buddyledger.model.records import Observation
from buddyledger.usage import Counts

LINE = Observation(
    "transcript",
    request_key("01a2ca8b7d5b77f593f600449e1bc3e9", ""),
    1_790_668_800_000,
    Counts(100, 10, 60),
    credits=1.5,
    product="codebuddy",
    model="hy3",
    session_id="s1",
    machine="m1",
)


def test_ids_have_these_values():
    assert LINE.call_key == "7c8771c375ae9ae36c83bdf3"
    assert turn_key("AB-CD") == "68d9b9068574a844a4165ae9"
    assert replace(LINE).seal().observation_id == "8cc9157802112fc60b061659"
    assert (
        Observation("span", key_of("a"), 1, span="t/s stream").seal().observation_id
        == "8a6e3654fc275501c3bd6d8c"
    )


@pytest.mark.parametrize(
    "change",
    [
        {"path": "/moved", "file_key": "f", "line": 7, "revision": 2},
        {"folder": "~/shop", "project": "shop", "tools": '["Read"]', "purpose": "main"},
        {"user_id": "dev-01", "attributes": "{}", "sender": "dev-01", "forwarded": True},
    ],
)
def test_the_place_and_later_labels_are_no_part_of_the_id(change):
    assert replace(LINE, **change).seal().observation_id == replace(LINE).seal().observation_id


@pytest.mark.parametrize("name", Counts.__struct_fields__)
def test_each_count_is_hashed_under_its_own_name(name):
    sealed = Observation("span", "key", 0, Counts(**{name: 5})).seal()
    hashed = msgspec.msgpack.encode({"source": "span", "call_key": "key", name: 5})
    # A struct of this many fields is written with MessagePack's longer header for a map.
    assert sealed.observation_id == digest(b"\xde\x00\x03" + hashed[1:])
