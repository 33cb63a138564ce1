"""Metrics and logs are not kept. Their items are counted, to be reported as rejected."""

from collections.abc import Iterable

from buddyledger.receiver import otlp_json
from buddyledger.receiver.exports import Encoding
from buddyledger.receiver.otlp_protobuf import Splitter
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.jsontext import decode

_MAX_FIELDS = 1_000_000
# The way down to the items: at each level, the protobuf numbers and the JSON names that lead on.
_WAYS: dict[str, list[dict[int, str]]] = {
    "logs": [{1: "resourcelogs"}, {2: "scopelogs"}, {2: "logrecords"}],
    "metrics": [
        {1: "resourcemetrics"},
        {2: "scopemetrics"},
        {2: "metrics"},
        {5: "gauge", 7: "sum", 9: "histogram", 10: "exponentialhistogram", 11: "summary"},
        {1: "datapoints"},
    ],
}


def count_items(body: bytes, encoding: Encoding, signal: str) -> int:
    if encoding == "protobuf":
        splitter = Splitter(_MAX_FIELDS, InvalidRecord("too_large", "too many items"))
        messages = [memoryview(body)]
        for level in _WAYS[signal]:
            messages = [data for m in messages for n, data in splitter.fields(m) if n in level]
        return len(messages)
    otlp_json.check_size(body)
    objects = [decode(otlp_json.ANY, body or b"{}")]
    for level in _WAYS[signal]:
        objects = [item for parent in objects for item in _children(parent, level.values())]
    return len(objects)


def _children(parent: object, names: Iterable[str]) -> list[object]:
    found: list[object] = []
    for key, value in parent.items() if isinstance(parent, dict) else ():
        if key.replace("_", "").lower() in names:
            found += value if isinstance(value, list) else [value]
    return found
