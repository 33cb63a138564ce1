"""The rows that a batch adds to the three large tables. Making them needs no ledger."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from arro3.core import Table

from buddyledger.model.keys import key_of, lookup_of
from buddyledger.model.pairing import Candidate, PairingClass
from buddyledger.model.records import Call, Observation
from buddyledger.store import arrow, rows
from buddyledger.store.tables.sessions import session_lookup


class NewRows(NamedTuple):
    """Each table is one batch with the column `lookup`, and is pickled in Arrow's own format."""

    observations: Table
    candidates: Table
    calls: Table
    classes: dict[int, PairingClass]  # The candidates' pairing classes, by their numbers.

    @classmethod
    def of(
        cls,
        observations: Sequence[Observation],
        candidates: Sequence[Candidate],
        calls: Sequence[Call],
    ) -> "NewRows":
        tables = observation_table(observations), candidate_table(candidates), call_table(calls)
        return cls(*tables, classes_of(candidates))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (*map(arrow.to_bytes, self[:3]), self.classes)


def _unpickled(
    observations: bytes, candidates: bytes, calls: bytes, classes: dict[int, PairingClass]
) -> NewRows:
    read = arrow.from_bytes
    return NewRows(read(observations), read(candidates), read(calls), classes)


def observation_table(observations: Sequence[Observation]) -> Table:
    return arrow.table_of(rows.observation_columns(observations))


def call_table(calls: Sequence[Call]) -> Table:
    columns = rows.columns_of(calls)
    columns["lookup"] = list(map(lookup_of, columns["call_key"]))
    columns["counted"] = [reason is None for reason in columns["left_out"]]
    columns["session_lookup"] = list(map(session_lookup, columns["sender"], columns["session_id"]))
    return arrow.table_of(columns)


def candidate_table(candidates: Sequence[Candidate]) -> Table:
    columns = rows.columns_of(candidates)
    numbers = {one: number for number, one in classes_of(candidates).items()}
    columns["pairing_class"] = list(map(numbers.get, columns["pairing_class"]))
    return arrow.table_of(columns)


def classes_of(candidates: Sequence[Candidate]) -> dict[int, PairingClass]:
    return {class_number(one): one for one in {c.pairing_class for c in candidates} if one}


@lru_cache(maxsize=4096)
def class_number(pairing_class: PairingClass) -> int:
    return lookup_of(key_of(class_definition(pairing_class)))


def class_definition(pairing_class: PairingClass) -> str:
    return msgspec.json.encode(pairing_class, order="deterministic").decode()
