"""Finds the rows of a bulk load that a stored record, or a row of another part, could change."""

from collections import ChainMap, Counter
from collections.abc import Sequence

from arro3.core import Table

from buddyledger.model.keys import lookup_of, number_of
from buddyledger.model.records import Observation
from buddyledger.store import rows
from buddyledger.store.arrow import concatenate, take, values_of, with_constant
from buddyledger.store.ledger import Ledger
from buddyledger.store.new_rows import NewRows
from buddyledger.store.search import session_links
from buddyledger.store.search.candidates import Candidates


def linked_lookups(ledger: Ledger, parts: Sequence[NewRows], also: set[int]) -> set[int]:
    """The linked rows' lookups and those in `also`, widened to whole calls and families."""
    numbered = [with_constant(part.candidates, "part", n) for n, part in enumerate(parts)]
    candidates, classes = concatenate(numbered), dict(ChainMap(*(part.classes for part in parts)))
    lookups = values_of(candidates, "lookup")
    turns = [turn for part in parts for turn in values_of(part.observations, "turn_lookup")]
    keys = "SELECT lookup FROM observations UNION ALL SELECT lookup FROM forgotten_keys"
    query = f"SELECT lookup FROM ({keys}) SEMI JOIN batch ON lookup = wanted"
    known = rows.select_numbers(ledger.db, query, {*lookups, *turns} - {None})
    linked = also | known | Candidates(ledger).contested(candidates, classes)
    linked |= _linked_by_sessions(ledger, [part.observations for part in parts])
    if len(set(lookups)) < len(lookups):
        places = set(zip(lookups, values_of(candidates, "part"), strict=True))
        linked.update(key for key, count in Counter(key for key, _ in places).items() if count > 1)
    if known:
        owners = (lookup for part in parts for lookup in values_of(part.observations, "lookup"))
        linked.update(lookup for lookup, turn in zip(owners, turns, strict=True) if turn in known)
    return _widened(linked, lookups, candidates) if linked else linked


def _linked_by_sessions(ledger: Ledger, parts: list[Table]) -> set[int]:
    """The rows that a stored total covers, and the totals that cover rows outside their part.

    A total changes no call, so the calls of such a session need not wait for it.
    """
    sessions = [values_of(part, "session_id") for part in parts]
    places = Counter(session for own in sessions for session in set(own) if session)
    numbers = {number_of(session) or 0: session for session in places}
    covered = {numbers[total[0]] for total in session_links.totals_of(ledger.db, numbers)}
    linked: set[int] = set()
    totals: list[Observation] = []
    for part, own in zip(parts, sessions, strict=True):
        if not covered.isdisjoint(own):
            lookups = zip(values_of(part, "lookup"), own, strict=True)
            linked.update(lookup for lookup, session in lookups if session in covered)
        if "session" in (grains := values_of(part, "grain")):
            numbered = (row for row, grain in enumerate(grains) if grain == "session")
            totals += rows.observations_in(take(part, list(numbered)))
    since = session_links.covered_by(totals)
    stored = session_links.records_in(ledger.db, since)
    stored += session_links.tombstones_in(ledger.db, since)
    spread = {session for session, _ in stored} | {s for s in since if places[s] > 1}
    return linked | {lookup_of(o.call_key) for o in totals if o.session_id in spread}


def _widened(linked: set[int], lookups: Sequence[int], candidates: Table) -> set[int]:
    ties = [list(zip(lookups, values_of(candidates, n), strict=True)) for n in ("lead", "family")]
    while True:
        before = len(linked)
        for pairs in ties:
            shared = {tie for lookup, tie in pairs if lookup in linked} - {None}
            linked.update(lookup for lookup, tie in pairs if tie in shared)
        if len(linked) == before:
            return linked
