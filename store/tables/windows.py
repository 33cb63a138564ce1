"""The readings of subscriptions' windows. Only those that tell the recent pace are kept."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of
from buddyledger.model.windows import WindowReading
from buddyledger.store import rows

if TYPE_CHECKING:  # A saved first screen loads this, and no DuckDB.
    from buddyledger.store.ledger import Ledger

TABLE = "subscription_windows"
_KEPT_MS = 2 * DAY_MS  # Before a window's latest reading.
# A reading from further ahead comes from a wrong clock, and would hide the true ones.
_AHEAD_MS = 600_000


def add(ledger: "Ledger", readings: Sequence[WindowReading]) -> None:
    """Call this within a transaction. A reading that is stored already changes nothing."""
    latest = time.time() * 1000 + _AHEAD_MS
    if not (readings := [reading for reading in readings if reading.read_ms < latest]):
        return
    rows.insert(ledger.db, TABLE, rows.columns_of(readings))
    ledger.db.execute(f"""
        DELETE FROM {TABLE} WHERE rowid IN (
            SELECT rowid FROM {TABLE}
            WINDOW own AS (PARTITION BY product, subscription, name, minutes ORDER BY read_ms DESC,
                used_percent DESC, resets_ms DESC, rowid)
            QUALIFY read_ms < first(read_ms) OVER own - {_KEPT_MS}
                OR read_ms = lag(read_ms) OVER own
        )
    """)


def drop_without_calls(ledger: "Ledger") -> None:
    """Drop the readings that would tell of forgotten calls: those before a product's first call."""
    ledger.db.execute(f"""
        DELETE FROM {TABLE} AS w WHERE NOT EXISTS (
            FROM (SELECT product, epoch_ms(min(started_at)) AS first FROM calls GROUP BY ALL) AS c
            WHERE c.product = w.product AND c.first <= w.read_ms
        )
    """)


def signature(ledger: "Ledger") -> str:
    return key_of(
        ledger.db.execute(f"SELECT count(*), bit_xor(hash(w)) FROM {TABLE} AS w").fetchall()
    )
