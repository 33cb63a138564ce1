"""An observation as the attributes of a span, for one buddyledger to send to another."""

from collections.abc import Mapping
from typing import Any

import msgspec

from buddyledger.model.counts import Counts, check_counts, read_count, read_credits
from buddyledger.model.errors import InvalidRecord
from buddyledger.model.fields import MAX_LABEL, read_time
from buddyledger.model.keys import is_key
from buddyledger.model.records import LOCAL_FIELDS, Observation

SPAN_NAME = "buddyledger.observation"
PREFIX = "buddyledger."
# The resource attribute that names the user, for a hub that trusts the sender as a relay.
USER_ATTRIBUTE = "user.id"
MAX_ATTRIBUTES_TEXT = 8192
_LOCAL = ("counts", "sender", "arrival", "forwarded", *LOCAL_FIELDS)
_FIELDS = [name for name in Observation.__struct_fields__ if name not in _LOCAL]
_TIMES = ("observed_at", "started_at", "ended_at")
_UPGRADE = "buddyledger 0.1.0 sent this record. Upgrade that sidecar, and it sends everything again"


def to_attributes(observation: Observation) -> dict[str, str | int | float]:
    values = {name: getattr(observation, name) for name in _FIELDS}
    values |= msgspec.structs.asdict(observation.counts)
    return {
        PREFIX + name: value
        for name, value in values.items()
        if value is not None and value is not False
    }


def from_attributes(attributes: Mapping[str, object]) -> Observation:
    """A forwarded observation, held to the same rules as one that was read here."""

    def stated(names: tuple[str, ...] | list[str]) -> dict[str, object]:
        return {n: value for n in names if (value := attributes.get(PREFIX + n)) is not None}

    values: dict[str, Any] = stated(_FIELDS)
    for name, value in values.items():
        if name in _TIMES:
            read_time(value, name)
        elif name == "credits":
            values[name] = read_credits(value)
        elif name == "reported_total":
            read_count(value // 2 if type(value) is int else value, name)
        elif type(value) is int:
            read_count(value, name)
        elif len(str(value)) > (MAX_ATTRIBUTES_TEXT if name == "attributes" else MAX_LABEL):
            raise InvalidRecord("too_large", f"{name} is too long")
    try:
        # Building a record checks no types, but decoding one does.
        observation = msgspec.convert(msgspec.to_builtins(Observation(**values)), Observation)
        msgspec.json.decode(observation.attributes or "{}", type=dict[str, str])
    except (msgspec.DecodeError, TypeError):
        raise InvalidRecord("bad_shape", "not an observation that this version knows") from None
    if not observation.format:
        raise InvalidRecord("old_sender", _UPGRADE)
    if not all(map(is_key, (observation.call_key, observation.family or observation.call_key))):
        raise InvalidRecord("bad_id", "the observation's keys are malformed")
    counts = stated(Counts.__struct_fields__)
    observation.counts = Counts(**{name: read_count(n, name) for name, n in counts.items()})
    observation.forwarded = True
    check_counts(observation.counts, observation.reported_total)
    return observation.seal()
