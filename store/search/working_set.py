"""The part of the store that one transaction changes: loaded on demand, and written at the end."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from buddyledger.model.keys import lookup_of, number_of, turn_lookup_of
from buddyledger.model.pairing import Candidate
from buddyledger.model.records import Call, Observation
from buddyledger.model.tombstones import Tombstone
from buddyledger.store import rows
from buddyledger.store.ledger import Ledger
from buddyledger.store.new_rows import call_table, observation_table
from buddyledger.store.search import session_links
from buddyledger.store.search.candidates import Candidates
from buddyledger.store.tables import forget_queue, tombstones

# Whole rows are fetched by ranges of arrival, since DuckDB skips blocks only for plain ranges.
_RANGE_GAP = 20_000
_MAX_RANGES = 32


class WorkingSet:
    """Stored records in memory, as whole calls and totals. Changes stay there until `save`."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self._db = ledger, ledger.db
        self.index = Candidates(ledger)
        self.has_forgotten = tombstones.exist(ledger)  # Whether the store has forgotten any call.
        self.lookups: set[int] = set()  # All that is stored under these has been loaded.
        self.observations: list[Observation] = []
        self.tombstones: set[Tombstone] = set()
        self.stored_candidates: set[Candidate] = set()
        self._stored_tombstones: set[Tombstone] = set()
        self._turns: set[int] = set()
        # By session, the lookup and the end of each stored total.
        self._totals: dict[int, list[tuple[int, int]]] = {}
        self._covered: dict[str, int] = {}  # The sessions that are loaded, and from what time on.
        self._added: list[Observation] = []
        self._removed: list[Observation] = []
        self.deleted: list[Observation] = []  # Stored observations that go for good.

    def load_linked_to(self, observations: list[Observation]) -> None:
        """Load what shares a key with these observations, and the totals that cover them."""
        self.load(self._links(observations))

    def load(self, lookups: Collection[int]) -> None:
        """Load these keys, their partners, the totals that cover them, and those totals' calls."""
        wanted = set(lookups) - self.lookups
        while wanted:
            # Keys that come in as partners are asked about in turn: on a hub, another sender's
            # record under such a key has partners of its own.
            found = self.index.of_calls(wanted)
            self.stored_candidates.update(found)
            self.lookups |= wanted
            if self.has_forgotten:
                forgotten = tombstones.with_lookups(self.ledger, wanted)
                self._stored_tombstones.update(forgotten)
                self.tombstones.update(forgotten)
            query = "SELECT arrival FROM observations SEMI JOIN batch ON lookup = wanted"
            loaded = self._fetch(sorted(rows.select_numbers(self._db, query, wanted)))
            self.observations += loaded
            wanted = (self._links(loaded) | {c.lookup for c in found}) - self.lookups

    def add(self, observations: list[Observation]) -> None:
        """Take in new observations, whose links have been loaded, and number them."""
        unnumbered = [o for o in observations if not o.arrival]
        for o, number in zip(unnumbered, self.ledger.take_arrivals(len(unnumbered)), strict=True):
            o.arrival = number
        self.observations += observations
        self._added += observations

    def remove(self, observations: Collection[Observation], *, for_good: bool = True) -> None:
        """Take observations out. Unless `for_good`, revised ones take their places."""
        gone, added = set(map(id, observations)), set(map(id, self._added))
        self.observations = [o for o in self.observations if id(o) not in gone]
        self._added = [o for o in self._added if id(o) not in gone]
        self._removed += (stored := [o for o in observations if id(o) not in added])
        self.deleted += stored if for_good else []

    def save(self, candidates: Sequence[Candidate], calls: Sequence[Call]) -> None:
        """Write the changes, and the candidates and calls that this whole set now has."""
        ledger = self.ledger
        if self._removed:
            ledger.remove_observations(self._removed)
        if self._added:
            ledger.add_observations(observation_table(self._added))
        tombstones.replace(ledger, self._stored_tombstones, self.tombstones)
        self.index.replace(self.stored_candidates, candidates)
        if self.stored_candidates:
            ledger.remove_calls({candidate.lookup for candidate in self.stored_candidates})
        if calls:
            ledger.add_calls(call_table(calls))
        if self.deleted:
            forget_queue.place_sessions_again(ledger, self.deleted)
            ledger.drop_unused_folders({o.folder for o in self.deleted if o.folder})

    def _links(self, observations: list[Observation]) -> set[int]:
        keys = {lookup_of(o.call_key) for o in observations}
        keys |= {turn_lookup_of(turn) or 0 for turn in {o.turn_id for o in observations} if turn}
        turns = {lookup_of(o.call_key) for o in observations if o.grain == "turn"} - self._turns
        query = "SELECT lookup FROM observations SEMI JOIN batch ON turn_lookup = wanted"
        keys |= rows.select_numbers(self._db, query, turns)
        if self.has_forgotten:
            keys |= tombstones.in_turns(self.ledger, turns)
        self._turns |= turns
        return keys | self._sessions_totals(observations) | self._sessions_parts(observations)

    def _sessions_totals(self, observations: list[Observation]) -> set[int]:
        """The lookups of the stored session totals that cover these observations.

        Totals that ended earlier are left out, so a resumed session loads none of its past.
        """
        earliest: dict[int, int] = {}
        for o in observations:
            if session := number_of(o.session_id):
                at = o.started_at or o.observed_at
                earliest[session] = min(at, earliest.get(session, at))
        unknown = earliest.keys() - self._totals.keys()
        self._totals |= {session: [] for session in unknown}
        for session, lookup, end_ms in session_links.totals_of(self._db, unknown):
            self._totals[session].append((lookup, end_ms))
        return {key for s, at in earliest.items() for key, end in self._totals[s] if at < end}

    def _sessions_parts(self, observations: list[Observation]) -> set[int]:
        """The lookups of the stored records that the session totals among these cover."""
        covered = session_links.covered_by(observations).items()
        since = {s: at for s, at in covered if at < self._covered.get(s, at + 1)}
        self._covered |= since
        found = session_links.records_in(self._db, since)
        if self.has_forgotten:
            found += session_links.tombstones_in(self._db, since)
        return {lookup for _, lookup in found}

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
