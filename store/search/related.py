"""Loads the stored observations whose calls a new one could change, however old they are."""

from collections.abc import Collection, Iterable
from itertools import pairwise

from buddyledger.model.keys import lookup_of, turn_lookup_of
from buddyledger.model.records import Observation
from buddyledger.store import rows
from buddyledger.store.ledger import Ledger
from buddyledger.store.search.candidates import Candidates, Row

# Whole rows are fetched by ranges of arrival, since DuckDB skips blocks only for plain ranges.
_RANGE_GAP = 20_000
_MAX_RANGES = 32


class Related:
    """A part of the store that holds whole calls and whole turns, and grows on demand."""

    def __init__(self, ledger: Ledger) -> None:
        self._db = ledger.db
        self.candidates = Candidates(ledger)
        self.observations: list[Observation] = []
        self.rows: set[Row] = set()
        self.lookups: set[int] = set()
        self.discarded_keys: set[str] = set()
        self._turns: set[int] = set()

    def discard(self, observations: Collection[Observation]) -> None:
        """These have left the store."""
        arrivals = {o.arrival for o in observations}
        self.observations = [o for o in self.observations if o.arrival not in arrivals]
        self.discarded_keys.update(o.call_key for o in observations)

    def add_linked_to(self, observations: Iterable[Observation]) -> None:
        self.add(self._links(list(observations)))

    def add(self, lookups: Collection[int]) -> None:
        """These keys, their partners, their turns, and those turns' other calls."""
        wanted = set(lookups) - self.lookups
        while wanted:
            # Keys that come in as partners are asked about in turn: on a hub, another sender's
            # record under such a key has partners of its own.
            found = self.candidates.of_calls(wanted)
            self.rows.update(found)
            self.lookups |= wanted
            query = "SELECT arrival FROM observations SEMI JOIN batch ON lookup = wanted"
            loaded = self._fetch(sorted(rows.select_numbers(self._db, query, wanted)))
            self.observations += loaded
            wanted = (self._links(loaded) | {row.lookup for row in found}) - self.lookups

    def _links(self, observations: list[Observation]) -> set[int]:
        keys = {lookup_of(o.call_key) for o in observations}
        keys |= {turn_lookup_of(t) or 0 for t in {o.turn_id for o in observations} if t}
        turns = {lookup_of(o.call_key) for o in observations if o.grain == "turn"}
        query = "SELECT lookup FROM observations SEMI JOIN batch ON turn_lookup = wanted"
        keys |= rows.select_numbers(self._db, query, turns - self._turns)
        self._turns |= turns
        return keys

    def _fetch(self, arrivals: list[int]) -> list[Observation]:
        if not arrivals:
            return []
        gaps = [(b - a, index) for index, (a, b) in enumerate(pairwise(arrivals), 1)]
        widest = sorted((gap for gap in gaps if gap[0] > _RANGE_GAP), reverse=True)
        starts = sorted(index for _, index in widest[: _MAX_RANGES - 1])
        found = []
        for start, end in pairwise([0, *starts, len(arrivals)]):
            wanted = arrivals[start:end]
            with rows.as_table(self._db, {"wanted": wanted}):
                within = f"arrival BETWEEN {wanted[0]} AND {wanted[-1]} AND arrival IN (FROM batch)"
                found += rows.select_observations(self._db, within)
        return found
