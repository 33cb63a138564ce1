"""Exports that are acknowledged but not yet reconciled.

One small insert makes an export durable, however large the ledger is. The transaction that stores
its observations and calls also removes it from here. Rows are small and are read a few at a time,
so no backlog takes more memory than another.
"""

import base64
import zlib

import msgspec

from buddyledger.model.records import Batch
from buddyledger.store.ledger import Ledger

RECORDS_A_ROW = 1000
_BATCH = msgspec.msgpack.Decoder(Batch)


def last_number(ledger: Ledger) -> int:
    return int(ledger.db.execute("SELECT coalesce(max(number), 0) FROM inbox").fetchall()[0][0])


def put(ledger: Ledger, after: int, batch: Batch) -> int:
    """Add rows numbered from `after` + 1, and return the last number.

    A crash between two rows leaves part of an export that was not acknowledged, and comes again.
    """
    observations, diagnostics = batch.observations, batch.diagnostics
    for start in range(0, max(len(observations), len(diagnostics)), RECORDS_A_ROW):
        stop, after = start + RECORDS_A_ROW, after + 1
        part = Batch(observations[start:stop], diagnostics[start:stop])
        packed = base64.b64encode(zlib.compress(msgspec.msgpack.encode(part), 1)).decode()
        ledger.db.execute(f"INSERT INTO inbox VALUES ({after}, {len(part)}, '{packed}')")
    return after


def oldest(ledger: Ledger, up_to: int, records: int) -> tuple[int, Batch] | None:
    """About this many records from the oldest rows, and the last of those rows' numbers."""
    sizes = ledger.db.execute(
        f"SELECT number, records FROM inbox WHERE number <= {up_to} ORDER BY number LIMIT {records}"
    ).fetchall()
    if not sizes:
        return None
    for last, size in sizes:  # noqa: B007
        records -= size
        if records <= 0:
            break
    found = ledger.db.execute(f"SELECT number, batch FROM inbox WHERE number <= {last}").fetchall()
    batch = Batch()
    for _, packed in sorted(found):
        batch.extend(_BATCH.decode(zlib.decompress(base64.b64decode(packed))))
    return last, batch


def remove(ledger: Ledger, up_to: int) -> None:
    ledger.db.execute(f"DELETE FROM inbox WHERE number <= {up_to}")
