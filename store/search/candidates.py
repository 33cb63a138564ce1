"""The table `candidates`: one narrow row for each id and each tombstone, to search by.

It is derived: a row says what pairing compared, and what it decided.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from buddyledger.model.keys import key_of, lookup_of
from buddyledger.model.pairing import Candidate, PairingClass
from buddyledger.store import rows
from buddyledger.store.engine import literal
from buddyledger.store.ledger import Ledger
from buddyledger.store.search.rivals import find_rivals
from buddyledger.store.tables import tombstones

_CLASS = Candidate.__struct_fields__.index("pairing_class")


class Candidates:
    """The table within one transaction."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._db = ledger, ledger.db
        found = ledger.db.execute("FROM pairing_classes").fetchall()
        self._classes = {number: _decode(text) for number, text in found}

    def of_calls(self, lookups: Collection[int]) -> list[Candidate]:
        """The candidates with these lookups, and those that are paired with them."""
        query = "SELECT lead FROM candidates SEMI JOIN batch ON lookup = wanted"
        leads = rows.select_numbers(self._db, query, lookups)
        if not leads:
            return []
        with rows.as_table(self._db, {"wanted": list(leads)}):
            found = self._db.execute("FROM candidates SEMI JOIN batch ON lead = wanted").fetchall()
        make: Any = Candidate
        return [make(*r[:_CLASS], self._classes.get(r[_CLASS]), *r[_CLASS + 1 :]) for r in found]

    def in_families(self, families: Collection[int], unpaired: Collection[int]) -> set[int]:
        """The lookups of the families that have an unpaired member: stored, or in `unpaired`."""
        query = (
            "SELECT family FROM candidates SEMI JOIN batch ON family = wanted WHERE rule IS NULL"
        )
        wanted = rows.select_numbers(self._db, query, set(families) - set(unpaired))
        query = "SELECT lookup FROM candidates SEMI JOIN batch ON family = wanted"
        return rows.select_numbers(self._db, query, wanted | set(unpaired))

    def rivals(
        self, probes: Sequence[Candidate], known: Collection[int], margin_ms: int = 0
    ) -> set[int]:
        """The lookups of stored candidates, beyond the `known`, that could pair with a probe."""
        own = {probe.pairing_class for probe in probes}
        classes = self._classes | {_number(one): one for one in own if one}
        if not (probes and self._classes):
            return set()
        return find_rivals(self._db, _columns(probes), classes, self._classes, known, margin_ms)

    def replace(self, old: set[Candidate], new: Sequence[Candidate]) -> None:
        """Write what differs. `old` holds every stored candidate under its lookups."""
        if old:
            if outdated := {candidate.lookup for candidate in old.difference(new)}:
                with rows.as_table(self._db, {"wanted": list(outdated)}):
                    self._db.execute("DELETE FROM candidates WHERE lookup IN (FROM batch)")
            new = [c for c in new if c.lookup in outdated or c not in old]
        if new:
            rows.insert(self._db, "candidates", _columns(new))
            self._add_classes({candidate.pairing_class for candidate in new})

    def add_tombstones(self) -> None:
        """Fill the emptied table with the tombstones, unpaired. They pair when they are loaded."""
        classes = {t: PairingClass(k, k.slots) for t, k in tombstones.kinds(self._ledger).items()}
        if classes:
            self._add_classes(classes.values())
            numbers = ", ".join(f"({literal(text)}, {_number(c)})" for text, c in classes.items())
            self._db.execute(f"""
                INSERT INTO candidates BY NAME
                SELECT lookup, sender, lookup AS lead, pairing_class, input_tokens, output_tokens,
                    start_ms, end_ms, TRY_CAST('0x' || sessions AS BIGINT) AS session, machine
                FROM tombstones JOIN (VALUES {numbers}) AS classes(kind, pairing_class) USING (kind)
            """)

    def _add_classes(self, classes: Iterable[PairingClass | None]) -> None:
        for one in classes:
            if one and (number := _number(one)) not in self._classes:
                self._db.execute(
                    f"INSERT INTO pairing_classes VALUES ({number}, {literal(_encode(one))})"
                )
                self._classes[number] = one


def _columns(candidates: Sequence[Candidate]) -> rows.Columns:
    columns = rows.columns_of(candidates)
    numbers = {one: _number(one) for one in set(columns["pairing_class"]) if one}
    return columns | {"pairing_class": list(map(numbers.get, columns["pairing_class"]))}


@lru_cache(maxsize=4096)
def _number(pairing_class: PairingClass) -> int:
    return lookup_of(key_of(_encode(pairing_class)))


def _encode(pairing_class: PairingClass) -> str:
    return msgspec.json.encode(pairing_class, order="deterministic").decode()


@lru_cache(maxsize=4096)
def _decode(text: str) -> PairingClass:
    return msgspec.json.decode(text, type=PairingClass)
