"""What is kept of forgotten calls, so that their records are known when they come again.

Names and ids are kept only as hashes. Every query joins a batch to these tables and scans them, so
its memory depends on the batch alone.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from buddyledger.model.keys import lookup_of, number_of
from buddyledger.model.pairing import RULES, SLACK_MS, Kind, Rule
from buddyledger.model.records import Observation
from buddyledger.store import rows
from buddyledger.store.engine import literal
from buddyledger.store.ledger import Ledger
from buddyledger.store.published.periods import Day

_NEAREST = 8


class Key(NamedTuple):
    """No record of this sender is taken under this key again."""

    lookup: int
    sender: int
    day: int
    product: int | None = None  # Only this product's files, since another's call has the key too.
    claim: int | None = None  # Stands for a counted call's totals, which another's copy repeats.


class Tombstone(msgspec.Struct, gc=False):
    """A forgotten call as pairing compares it, and what it took from its turn's total."""

    lookup: int
    sender: int
    kind: str  # Empty for a turn, which pairs with nothing.
    input_tokens: int | None
    output_tokens: int | None
    start_ms: int
    end_ms: int
    timed: bool
    machine: int | None
    # Hashes, with spaces between.
    sessions: str
    models: str
    turns: str
    turn_lookup: int | None = None
    share: str | None = None


def sender_number(sender: str | None) -> int:
    return number_of(sender) or 0


@lru_cache(maxsize=4096)
def text_of(kind: Kind) -> str:
    return msgspec.json.encode(kind, order="deterministic").decode()


@lru_cache(maxsize=4096)
def kind_of(text: str) -> Kind:
    return msgspec.json.decode(text, type=Kind)


def exist(ledger: Ledger) -> bool:
    return bool(ledger.db.execute("FROM forgotten_days LIMIT 1").fetchall())


def days(ledger: Ledger) -> list[Day]:
    found = ledger.db.execute("SELECT day, sum(keys) FROM forgotten_days GROUP BY day ORDER BY day")
    return [(day, "", count) for day, count in found.fetchall()]


def add(ledger: Ledger, keys: Collection[Key], tombstones: Sequence[Tombstone]) -> None:
    if tombstones:
        rows.insert(ledger.db, "tombstones", rows.columns_of(tombstones))
    if keys:
        rows.insert(
            ledger.db, "forgotten_keys", rows.transposed(Key._fields, sorted(keys, key=_day))
        )
        added = Counter(map(_day, keys))
        with rows.as_table(ledger.db, {"day": list(added), "added": list(added.values())}):
            ledger.db.execute("""
                MERGE INTO forgotten_days USING batch ON forgotten_days.day = batch.day
                WHEN MATCHED THEN UPDATE SET keys = keys + added
                WHEN NOT MATCHED THEN INSERT VALUES (batch.day, added)
            """)


def _day(key: Key) -> int:
    return key.day


def remove(ledger: Ledger, tombstones: Sequence[Tombstone]) -> None:
    if tombstones:
        owned = [(t.lookup, t.sender) for t in tombstones]
        with rows.as_table(ledger.db, rows.transposed(("lookup", "sender"), owned)):
            ledger.db.execute("""
                DELETE FROM tombstones AS t USING batch
                WHERE t.lookup = batch.lookup AND t.sender = batch.sender
            """)


def keys_among(ledger: Ledger, lookups: Collection[int]) -> dict[int, list[Key]]:
    found: dict[int, list[Key]] = defaultdict(list)
    if lookups:
        with rows.as_table(ledger.db, {"wanted": list(lookups)}):
            query = "FROM forgotten_keys SEMI JOIN batch ON lookup = wanted"
            for row in ledger.db.execute(query).fetchall():
                found[row[0]].append(Key(*row))
    return found


def not_forgotten(ledger: Ledger, observations: list[Observation]) -> list[Observation]:
    known = keys_among(ledger, {lookup_of(o.call_key) for o in observations})

    def bars(key: Key, o: Observation) -> bool:
        products = (None, number_of(o.product)) if o.file_key else (None,)
        return key.sender == sender_number(o.sender) and key.product in products

    return [o for o in observations if not any(bars(k, o) for k in known[lookup_of(o.call_key)])]


def in_turns(ledger: Ledger, turn_lookups: Collection[int]) -> list[Tombstone]:
    return _select(ledger, "turn_lookup", turn_lookups)


def _select(ledger: Ledger, column: str, wanted: Collection[int]) -> list[Tombstone]:
    if not wanted:
        return []
    with rows.as_table(ledger.db, {"wanted": list(wanted)}):
        query = f"FROM tombstones SEMI JOIN batch ON {column} = wanted"
        return [Tombstone(*row) for row in ledger.db.execute(query).fetchall()]


def near(ledger: Ledger, probes: Sequence[Tombstone]) -> list[tuple[int, Tombstone]]:
    """The nearest tombstones that some rule could pair with a probe, by the probe's index."""
    if not probes:
        return []
    reach = max(rule.reach_ms for rule in RULES)
    first, last = min(p.end_ms for p in probes), max(p.end_ms for p in probes)
    within = f"end_ms BETWEEN {first - reach} AND {last + reach} AND kind != ''"
    stored = ledger.db.execute(f"SELECT DISTINCT kind FROM tombstones WHERE {within}").fetchall()
    searches: dict[object, tuple[Rule, set[str]]] = {}
    for rule in RULES:
        for own in {probe.kind for probe in probes}:
            for (other,) in stored:
                if rule.admits(kind_of(own), kind_of(other)):
                    same = rule.equal, rule.reach_ms, rule.times == "any"
                    pairs = searches.setdefault(same, (rule, set()))[1]
                    pairs.add(f"({literal(own)}, {literal(other)})")
    found: set[tuple[int, int]] = set()
    columns = rows.columns_of(probes) | {"number": list(range(len(probes)))}
    for rule, pairs in searches.values():
        with rows.as_table(ledger.db, columns) as names:
            if set(rule.equal) <= set(names):
                found.update(ledger.db.execute(_search(rule, pairs, first, last)).fetchall())
    known = {(t.lookup, t.sender): t for t in _select(ledger, "lookup", {n for _, n in found})}
    return [(index, known[lookup, probes[index].sender]) for index, lookup in sorted(found)]


def _search(rule: Rule, kinds: Collection[str], first: int, last: int) -> str:
    reach = rule.reach_ms
    equal = "".join(f" AND t.{name} = p.{name}" for name in rule.equal)
    overlap = f"t.start_ms <= p.end_ms + {SLACK_MS} AND p.start_ms <= t.end_ms + {SLACK_MS}"
    # The join is on equal values only, so it hashes. Ends within reach are in neighbouring periods.
    return f"""
        SELECT number, unnest(min_by(t.lookup, abs(t.end_ms - p.end_ms), {_NEAREST}))
        FROM (FROM tombstones WHERE end_ms BETWEEN {first - reach} AND {last + reach}) AS t JOIN (
            SELECT *, end_ms // {reach} + unnest([-1, 0, 1]) AS period
            FROM batch JOIN (VALUES {", ".join(kinds)}) AS kinds(kind, other) USING (kind)
        ) AS p ON t.kind = p.other AND t.sender = p.sender AND t.end_ms // {reach} = p.period{equal}
        WHERE ({"true" if rule.times == "any" else overlap}) IS TRUE
        GROUP BY number
    """
