"""CodeBuddy's observations without its files. Times are milliseconds after `START`."""

from buddyledger.model.counts import Counts
from buddyledger.model.keys import key_of, request_key
from buddyledger.model.records import Observation
from support.samples import START, long_id


def observed(name, input_tokens=100, output_tokens=10, *, source="transcript", at=0, **fields):
    own = {"client": "codebuddy", "format": source, "product": "codebuddy", "model": "hy3"}
    fields = own | {"counts": Counts(input_tokens, output_tokens)} | fields
    if source == "trace":
        times = {"started_at": START + at, "ended_at": START + at + 1000, "status": "ok"}
        return Observation(source, key_of(name), START + at, **times | fields).seal()
    key, named = (
        request_key(long_id(name), ""),
        {"request_id": long_id(name), "id_kind": "codebuddy"},
    )
    return Observation(source, key, START + at, **named | fields).seal()


def _call(n, input_tokens, *, every, took, saved=True):
    at = n * every
    times = {"started_at": START + at, "ended_at": START + at + took, "status": "ok"}
    span = observed(n, None, None, source="span", at=at, **times)
    generation = observed(f"g{n}", input_tokens, source="trace", at=at, **times)
    return [span, generation, *[observed(n, input_tokens, at=at + took + 20)] * saved]


# The records of the n-th call, for each way in which calls can lie.
SHAPES = {
    "serial": lambda n: _call(n, 1000 + n, every=5000, took=1000),
    "overlapping": lambda n: _call(n, 1000 + n, every=100, took=600_000),
    "overlapping_unsaved": lambda n: _call(n, 1000 + n, every=100, took=600_000, saved=False),
    "equal_counts": lambda n: _call(n, 1000, every=100, took=1000),
}
