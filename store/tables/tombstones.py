"""The tables of what was forgotten: the barred keys, and the tombstones.

Every query joins a batch to these tables and scans them, so its memory depends on the batch alone.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from buddyledger.model.keys import UNOWNED
from buddyledger.model.pairing import Kind, PairingClass
from buddyledger.model.tombstones import BarredKey, Share, Tombstone
from buddyledger.store import rows
from buddyledger.store.ledger import Ledger
from buddyledger.store.published.periods import Day

# Stored as hexadecimal numbers, with spaces between.
_SETS = ("machines", "sessions", "models", "turns")


def exist(ledger: Ledger) -> bool:
    return bool(ledger.db.execute("FROM forgotten_days LIMIT 1").fetchall())


def days(ledger: Ledger) -> list[Day]:
    """The days that have barred keys, each with their number."""
    found = ledger.db.execute("SELECT day, sum(keys) FROM forgotten_days GROUP BY day ORDER BY day")
    return [(day, "", count) for day, count in found.fetchall()]


def bar(ledger: Ledger, keys: Collection[BarredKey]) -> None:
    by_day = sorted(keys, key=lambda key: key.day)
    rows.insert(ledger.db, "forgotten_keys", rows.transposed(BarredKey._fields, by_day))
    added = Counter(key.day for key in keys)
    with rows.as_table(ledger.db, {"day": list(added), "added": list(added.values())}):
        ledger.db.execute("""
            MERGE INTO forgotten_days USING batch ON forgotten_days.day = batch.day
            WHEN MATCHED THEN UPDATE SET keys = keys + added
            WHEN NOT MATCHED THEN INSERT VALUES (batch.day, added)
        """)


def barred_among(ledger: Ledger, lookups: Collection[int]) -> dict[int, list[BarredKey]]:
    found: dict[int, list[BarredKey]] = defaultdict(list)
    for row in _select(ledger, "forgotten_keys", "lookup", lookups):
        found[row[0]].append(BarredKey(*row))
    return found


def all_barred(ledger: Ledger, count: int) -> Iterator[list[BarredKey]]:
    """About `count` keys at a time. Those of one lookup come together."""
    ((stored,),) = ledger.db.execute("SELECT count(*) FROM forgotten_keys").fetchall()
    parts = -(-stored // count)
    for part in range(parts):
        found = ledger.db.execute(f"FROM forgotten_keys WHERE lookup % {parts} = {part}")
        yield [BarredKey(*row) for row in found.fetchall()]


def with_lookups(ledger: Ledger, lookups: Collection[int]) -> list[Tombstone]:
    return list(map(_decode, _select(ledger, "tombstones", "lookup", lookups)))


def in_turns(ledger: Ledger, turn_lookups: Collection[int]) -> set[int]:
    """The lookups of the tombstones that take a share of these turns."""
    return {row[0] for row in _select(ledger, "tombstones", "turn_lookup", turn_lookups)}


def replace(ledger: Ledger, old: set[Tombstone], new: set[Tombstone]) -> None:
    """Write what differs. `old` holds every stored tombstone under its lookups."""
    outdated = {tombstone.lookup for tombstone in old - new}
    if outdated:
        with rows.as_table(ledger.db, {"wanted": list(outdated)}):
            ledger.db.execute("DELETE FROM tombstones WHERE lookup IN (FROM batch)")
    if added := [t for t in new if t not in old or t.lookup in outdated]:
        columns = rows.columns_of(sorted(added, key=lambda tombstone: tombstone.end_ms))
        columns["kind"] = list(map(_encode_kind, columns["kind"]))
        columns["share"] = [
            share and msgspec.json.encode(share).decode() for share in columns["share"]
        ]
        for name in _SETS:
            columns[name] = [" ".join(sorted(f"{n:x}" for n in own)) for own in columns[name]]
        rows.insert(ledger.db, "tombstones", columns)


def classes(ledger: Ledger) -> list[tuple[str, PairingClass]]:
    """The classes of unpaired tombstones, each with the text under which its kind is stored."""
    query = f"SELECT DISTINCT kind, sender = {UNOWNED} FROM tombstones WHERE kind != ''"
    return [
        (text, PairingClass(kind := _decode_kind(text), kind.slots, unowned))
        for text, unowned in ledger.db.execute(query).fetchall()
    ]


def _select(
    ledger: Ledger, table: str, column: str, wanted: Collection[int]
) -> list[tuple[Any, ...]]:
    if not wanted:
        return []
    with rows.as_table(ledger.db, {"wanted": list(wanted)}):
        return ledger.db.execute(f"FROM {table} SEMI JOIN batch ON {column} = wanted").fetchall()


def _decode(row: Sequence[Any]) -> Tombstone:
    fields = dict(zip(Tombstone.__struct_fields__, row, strict=True))
    fields["kind"] = _decode_kind(fields["kind"]) if fields["kind"] else None
    fields["share"] = fields["share"] and msgspec.json.decode(fields["share"], type=Share)
    for name in _SETS:
        fields[name] = frozenset(int(number, 16) for number in fields[name].split())
    return Tombstone(**fields)


@lru_cache(maxsize=4096)
def _encode_kind(kind: Kind | None) -> str:
    return msgspec.json.encode(kind, order="deterministic").decode() if kind else ""


@lru_cache(maxsize=4096)
def _decode_kind(text: str) -> Kind:
    return msgspec.json.decode(text, type=Kind)
