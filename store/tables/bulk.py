"""Stores observations that are each a call, from their columns and without an object for each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from buddyledger.model.columns import COUNTS
from buddyledger.model.fields import DAY_MS
from buddyledger.model.records import Call, Observation, Packed
from buddyledger.store import rows
from buddyledger.store.ledger import Ledger
from buddyledger.store.search.candidates import Row

# The columns that a row does not share with its sample, and what each is made of.
_CALL = {
    **{name: name for name in ("call_key", "request_id", "turn_id", "tools", "credits", *COUNTS)},
    "call_id": "call_key",
    "lookup": "lookup",
    "started_at": "observed_at",
    "claimed_tokens": "total_tokens",
}
_CANDIDATE = {
    **{name: name for name in ("lookup", "input_tokens", "output_tokens")},
    "lead": "lookup",
    "start_ms": "observed_at",
    "end_ms": "observed_at",
}


def add_lookups(packed: Packed) -> None:
    """Two more columns, which the other functions here need."""
    packed.own.update(rows.lookups_of(packed.own))


def named_elsewhere(ledger: Ledger, packed: Packed) -> list[bool]:
    """For each row, whether another has its key, or the store has that key or its turn's total."""
    keys, turns = packed.own["lookup"], packed.own["turn_lookup"]
    query = "SELECT DISTINCT lookup FROM observations SEMI JOIN batch ON lookup = wanted"
    known = rows.select_numbers(ledger.db, query, {*keys, *turns} - {None})
    known.update(key for key, count in Counter(keys).items() if count > 1)
    return [key in known or turn in known for key, turn in zip(keys, turns, strict=True)]


def add(
    ledger: Ledger, packed: Packed, calls: Mapping[int, Call], candidates: Mapping[int, Row]
) -> None:
    """`calls` and `candidates` are those of the samples, by their numbers."""
    db, own, numbers = ledger.db, packed.own, sorted(calls)
    places = {number: place for place, number in enumerate(numbers)}
    totals = zip(own["input_tokens"], own["output_tokens"], strict=True)
    derived: rows.Columns = {
        "place": list(map(places.get, packed.sample_numbers)),
        "total_tokens": [None if a is None or b is None else a + b for a, b in totals],
    }
    times = own["observed_at"]
    # In order of time, so that publishing a period can skip the others' rows.
    order = sorted(range(len(times)), key=times.__getitem__)
    arrays = rows.arrays_of({"order": order, "arrival": ledger.take_arrivals(len(packed))})
    arrays |= {n: a.take(arrays["order"]) for n, a in rows.arrays_of({**own, **derived}).items()}

    def insert(table: str, samples: rows.Columns, made_of: Mapping[str, str]) -> None:
        shared = rows.arrays_of({n: values for n, values in samples.items() if n not in made_of})
        columns: dict[str, Any] = {n: array.take(arrays["place"]) for n, array in shared.items()}
        columns |= {name: arrays[source] for name, source in made_of.items() if source in arrays}
        rows.insert(db, table, columns)

    observed = {name: name for name in (*own, "arrival")}
    insert("observations", rows.columns_of([packed.samples[n] for n in numbers]), observed)
    insert("calls", ledger.call_columns([calls[n] for n in numbers]), _CALL)
    insert("candidates", rows.transposed(Row._fields, [candidates[n] for n in numbers]), _CANDIDATE)
    ledger.touch(Counter([at // DAY_MS for at in times]))
    ledger.note_places(_first_and_last(packed, order))


def _first_and_last(packed: Packed, order: Sequence[int]) -> list[Observation]:
    """Each sample at the earliest and the latest time of its rows."""
    times, numbers = packed.own["observed_at"], packed.sample_numbers
    ends = ({numbers[row]: times[row] for row in places} for places in (reversed(order), order))
    return [replace(packed.samples[n], observed_at=at) for end in ends for n, at in end.items()]
