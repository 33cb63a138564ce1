"""Stores records that their readers have reconciled already.

This is `ingest` where there is nothing to load: if no stored record and no other part could change
a call, the reader's result is the right one. The other calls' records are handed back for `ingest`.
"""

from collections import ChainMap, Counter
from collections.abc import Sequence

from arro3.core import Table

from buddyledger.model.policy import Policy
from buddyledger.model.records import Observation
from buddyledger.pipeline.preparing import Part
from buddyledger.store import arrow
from buddyledger.store.ledger import Ledger
from buddyledger.store.rows import observations_in
from buddyledger.store.search.candidates import Candidates
from buddyledger.store.search.linked_rows import linked_lookups
from buddyledger.store.tables import tombstones


def bulk_load(
    ledger: Ledger, parts: Sequence[Part], policy: Policy
) -> tuple[Counter[str], list[Observation]]:
    """Store the parts' unlinked calls. Returns their observations by source, and the others."""
    barred = tombstones.barred_among(ledger, set().union(*(part.implied_keys for part in parts)))
    doubtful = (p for p in parts if p.policy != policy or not p.implied_keys.isdisjoint(barred))
    also = {key for part in doubtful for key in arrow.values_of(part.rows.candidates, "lookup")}
    new = [part.rows for part in parts]
    linked = linked_lookups(ledger, new, also)
    handed_back = _chosen([rows.observations for rows in new], linked, within=True)
    stored: Counter[str] = Counter()
    if kept := _chosen([rows.observations for rows in new], linked, within=False):
        observations = arrow.concatenate(kept)
        ledger.add_observations(observations, numbered=False)
        stored.update(arrow.values_of(observations, "source"))
        candidates = _chosen([rows.candidates for rows in new], linked, within=False)
        classes = dict(ChainMap(*(rows.classes for rows in new)))
        Candidates(ledger).add(arrow.concatenate(candidates), classes)
        calls = _chosen([rows.calls for rows in new], linked, within=False)
        ledger.add_calls(arrow.concatenate(calls))
    return stored, [observation for table in handed_back for observation in observations_in(table)]


def _chosen(tables: list[Table], lookups: set[int], *, within: bool) -> list[Table]:
    """The rows whose lookup is `within` the set, or else the others. No table is left empty."""
    if not lookups:
        return [] if within else tables
    chosen = []
    for table in tables:
        own = arrow.values_of(table, "lookup")
        if rows := [row for row, lookup in enumerate(own) if (lookup in lookups) == within]:
            chosen.append(arrow.take(table, rows))
    return chosen
