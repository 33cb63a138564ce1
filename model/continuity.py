"""How a sidecar and its hub find out that the hub lacks records which it once acknowledged.

A sidecar numbers its observations. Each export states which stretch of numbers it covers, and the
hub keeps the stretches that it has taken in the same transaction as the records. So a restored or
emptied hub sees a gap, and one that dropped or deleted records on purpose sees none.

Both messages travel in OTLP's own bodies, so they are the same over HTTP, gRPC and any proxy.
"""

import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

# An export without a span would not get past a Collector.
HEARTBEAT_SPAN = "buddyledger.heartbeat"
_PREFIX = "buddyledger.stream."
_GAP = re.compile(r"buddyledger\.gap stream=([0-9a-f]{16}) after=([0-9]{1,18})")
_Number = Annotated[int, Meta(ge=0, lt=10**18)]


class Stretch(msgspec.Struct, frozen=True):
    """A range of arrival numbers, of which one export holds all that its sender has to send."""

    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]  # Names one pass through a store.
    machine: Annotated[str, Meta(max_length=256)]
    after: _Number
    through: _Number
    repeat: bool = False  # The hub has acknowledged these before.
    relayed: bool = False  # The resource's user is not the sender's own, as where a hub sends.
    version: Annotated[str, Meta(pattern=r"^[\w.+!-]{1,64}\Z")] | None = None  # The sender's.
    # The coding agents that the sender forwards, with commas between.
    products: Annotated[str, Meta(pattern=r"^[\w.,-]{0,4096}\Z")] | None = None

    def to_attributes(self) -> dict[str, str | int]:
        stated = msgspec.structs.asdict(self).items()
        return {_PREFIX + name: value for name, value in stated if value is not None}

    @classmethod
    def from_attributes(cls, resource: Mapping[str, object]) -> "Stretch | None":
        stated = {name: resource.get(_PREFIX + name) for name in cls.__struct_fields__}
        try:
            stretch = msgspec.convert(stated, cls, strict=False)
        except (msgspec.ValidationError, UnicodeError):
            return None
        return stretch if stretch.after <= stretch.through else None


class Gap(NamedTuple):
    """A hub's notice that it lacks a stream's records from the number `after` on."""

    stream: str
    after: int

    def __str__(self) -> str:
        return f"buddyledger.gap stream={self.stream} after={self.after}"


def split_gap(message: str) -> tuple[Gap | None, str]:
    """The gap that an answer's message begins with, and the rest of the message."""
    if found := _GAP.match(message):
        return Gap(found[1], int(found[2])), message[found.end() :].lstrip()
    return None, message


class Contact(msgspec.Struct):
    """What one export shows about who sent it."""

    users: set[str] = set()
    stretches: dict[Stretch, str | None] = {}  # Each with its sender's user, if that shows.
    repeats: dict[str, int] = {}  # The call keys in repeated stretches, with when they ended.

    def __bool__(self) -> bool:
        return bool(self.users or self.stretches)
