"""Observations as columns, which cost far less than objects to hand over and to store."""

from collections.abc import Iterable
from itertools import compress
from operator import itemgetter

from msgspec.structs import astuple, replace

from buddyledger.model.counts import Counts
from buddyledger.model.pairing import completeness
from buddyledger.model.records import Batch, Observation, Packed

COUNTS = Counts.__struct_fields__
# These differ from one call of a file to the next. `counts` must be the last.
_OWN = (
    *("call_key", "observation_id", "request_id", "observed_at", "turn_id", "tools", "line"),
    *("reported_total", "credits", "counts"),
)
_FIELDS = Observation.__struct_fields__
_own = itemgetter(*map(_FIELDS.index, _OWN))
_shared = itemgetter(*(index for index, name in enumerate(_FIELDS) if name not in _OWN))


def pack(batch: Batch) -> Batch:
    """Moves into columns the observations of calls that have neither timings nor a family."""
    rows, left = [], []
    numbers: dict[object, int] = {}
    packed = Packed()
    for o in batch.observations:
        if o.started_at is None and o.family is None and o.grain == "call":
            counts, values = o.counts, astuple(o)
            alike = _shared(values), completeness(counts.input_tokens, counts.output_tokens)
            if (number := numbers.setdefault(alike, len(numbers))) == len(packed.samples):
                packed.samples.append(o)
            packed.sample_numbers.append(number)
            rows.append(_own(values))
        else:
            left.append(o)
    batch.observations = left
    if rows:
        *columns, counts_column = zip(*rows, strict=True)
        columns += zip(*map(astuple, counts_column), strict=True)
        packed.own = dict(zip((*_OWN[:-1], *COUNTS), map(list, columns), strict=True))
        batch.packed.append(packed)
    return batch


def concatenate(parts: Iterable[Packed]) -> Packed:
    whole = Packed()
    for part in parts:
        whole.sample_numbers += map(len(whole.samples).__add__, part.sample_numbers)
        whole.samples += part.samples
        for name, values in part.own.items():
            whole.own.setdefault(name, []).extend(values)
    return whole


def select(packed: Packed, wanted: list[bool]) -> Packed:
    """The wanted rows. All the samples stay, under their numbers."""
    own = {name: list(compress(values, wanted)) for name, values in packed.own.items()}
    return Packed(packed.samples, list(compress(packed.sample_numbers, wanted)), own)


def unpack(packed: Packed) -> list[Observation]:
    names = _OWN[:-1]
    rows = zip(*(packed.own[name] for name in names), strict=True)
    counts = map(Counts, *(packed.own[name] for name in COUNTS))
    return [
        replace(packed.samples[number], counts=own, **dict(zip(names, row, strict=True)))
        for number, row, own in zip(packed.sample_numbers, rows, counts, strict=True)
    ]
