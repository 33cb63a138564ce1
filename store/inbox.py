"""Exports that are acknowledged but not yet reconciled.

One small insert makes an export durable, however large the ledger is. The transaction that stores
its observations and calls also removes it from here.
"""

import msgspec

from buddyledger.store.engine import Connection, literal
from buddyledger.usage.records import Batch

_BATCH = msgspec.json.Decoder(Batch)


def last_number(db: Connection) -> int:
    return int(db.execute("SELECT coalesce(max(number), 0) FROM inbox").fetchall()[0][0])


def holds(db: Connection, number: int) -> bool:
    return bool(db.execute(f"SELECT 1 FROM inbox WHERE number = {number}").fetchall())


def put(db: Connection, number: int, batch: Batch) -> None:
    db.execute(
        f"INSERT INTO inbox VALUES ({number}, {literal(msgspec.json.encode(batch).decode())})"
    )


def oldest(db: Connection, most_bytes: int) -> list[tuple[int, Batch]]:
    """The oldest entries: at least one if there is any."""
    entries = db.execute(f"""
        SELECT number, batch FROM inbox WHERE number <= (
            SELECT max(number) FROM (
                SELECT number, sum(strlen(batch)) OVER (ORDER BY number) - strlen(batch) AS before
                FROM inbox
            ) WHERE before < {most_bytes}
        ) ORDER BY number
    """).fetchall()
    return [(number, _BATCH.decode(batch)) for number, batch in entries]


def remove(db: Connection, up_to: int) -> None:
    db.execute(f"DELETE FROM inbox WHERE number <= {up_to}")
