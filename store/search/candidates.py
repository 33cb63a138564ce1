"""The table `candidates`: one narrow row for each id and each tombstone, to search by.

It is derived: a row says what pairing compared, and what it decided.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from arro3.core import Table

from buddyledger.model.keys import UNOWNED
from buddyledger.model.pairing import Candidate, PairingClass
from buddyledger.store import rows
from buddyledger.store.engine import literal
from buddyledger.store.ledger import Ledger
from buddyledger.store.new_rows import candidate_table, class_definition, class_number, classes_of
from buddyledger.store.search.rivals import Search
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
        if not (probes and self._classes):
            return set()
        search = Search(self._db, classes_of(probes), self._classes, margin_ms)
        return search.rivals_of(candidate_table(probes), known)

    def contested(self, parts: Table, classes: Mapping[int, PairingClass]) -> set[int]:
        """The lookups of new candidates that have a rival or a relative outside their `part`."""
        with rows.as_table(self._db, parts) as names:
            columns = rows.selecting(names, ("lookup", "family", "part"), "BIGINT")
            related = self._db.execute(f"""
                WITH new AS MATERIALIZED (FROM (SELECT {columns} FROM batch) WHERE family NOTNULL)
                SELECT lookup FROM new WHERE family IN (
                    SELECT family FROM candidates SEMI JOIN new USING (family) UNION ALL
                    SELECT family FROM new GROUP BY family HAVING min(part) != max(part)
                )
            """).fetchall()
        search = Search(self._db, classes, {**self._classes, **classes})
        return search.with_rivals(parts).union(lookup for (lookup,) in related)

    def add(self, candidates: Table, classes: Mapping[int, PairingClass]) -> None:
        rows.insert(self._db, "candidates", candidates)
        self._add_classes(classes)

    def replace(self, old: set[Candidate], new: Sequence[Candidate]) -> None:
        """Write what differs. `old` holds every stored candidate under its lookups."""
        if old:
            if outdated := {candidate.lookup for candidate in old.difference(new)}:
                with rows.as_table(self._db, {"wanted": list(outdated)}):
                    self._db.execute("DELETE FROM candidates WHERE lookup IN (FROM batch)")
            new = [c for c in new if c.lookup in outdated or c not in old]
        if new:
            self.add(candidate_table(new), classes_of(new))

    def add_tombstones(self) -> None:
        """Fill the emptied table with the tombstones, unpaired. They pair when they are loaded."""
        if classes := tombstones.classes(self._ledger):
            self._add_classes({class_number(one): one for _, one in classes})
            numbers = ", ".join(
                f"({literal(text)}, {c.unowned}, {class_number(c)})" for text, c in classes
            )
            self._db.execute(f"""
                INSERT INTO candidates BY NAME
                SELECT lookup, sender, lookup AS lead, pairing_class, input_tokens, output_tokens,
                    start_ms, end_ms, TRY_CAST('0x' || sessions AS BIGINT) AS session,
                    TRY_CAST('0x' || machines AS BIGINT) AS machine
                FROM tombstones JOIN (VALUES {numbers}) AS classes(stated, unowned, pairing_class)
                    ON kind = stated AND unowned = (sender = {UNOWNED})
            """)

    def _add_classes(self, classes: Mapping[int, PairingClass]) -> None:
        for number in classes.keys() - self._classes.keys():
            definition = literal(class_definition(classes[number]))
            self._db.execute(f"INSERT INTO pairing_classes VALUES ({number}, {definition})")
            self._classes[number] = classes[number]


@lru_cache(maxsize=4096)
def _decode(text: str) -> PairingClass:
    return msgspec.json.decode(text, type=PairingClass)
