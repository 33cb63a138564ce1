"""On a hub: when each user was last heard from, and whose figures are not whole."""

from datetime import datetime, timedelta

import msgspec

from buddyledger.reports.query.measures import KNOWN_TOKENS, bills_credits
from buddyledger.reports.query.rows import fetch, fetch_count
from buddyledger.reports.query.selection import Preferences
from buddyledger.store.engine import Connection

# A weekend with the laptop shut is no silence.
SILENT_DAYS = 4
RECENT_DAYS = 7


class Sidecar(msgspec.Struct):
    """What a user's sidecar said of itself. Before 0.3.0 it gave no version or products."""

    machine: str | None
    version: str | None
    products: list[str] | None  # The coding agents that it forwards.


class Contact(msgspec.Struct):
    """A user who has sent here. The counts are of recent calls that only telemetry reported."""

    user: str
    heard_at: datetime  # In UTC.
    silent: bool
    incomplete: bool  # The hub lacks records which the user's sidecar has sent.
    calls_without_counts: int
    calls_without_credits: int
    sidecars: list[Sidecar] = []


def is_shared(db: Connection) -> bool:
    """Whether the ledger is a hub's: it has calls that another sidecar sent, or several users."""
    sent = "(FROM observations WHERE forwarded OR sender IS NOT NULL LIMIT 1)"
    several = "(SELECT 1 FROM calls HAVING min(user_id) != max(user_id))"
    return bool(fetch_count(db, sent) or fetch_count(db, several))


def contacts(db: Connection, preferences: Preferences, now: datetime) -> list[Contact]:
    """Every user who has sent here, the longest silent first."""
    recent, quiet = (
        f"epoch_ms({round((now - timedelta(days)).timestamp() * 1000)})"
        for days in (RECENT_DAYS, SILENT_DAYS)
    )
    return fetch(
        db,
        f"""SELECT user_id AS "user", heard_at, heard_at < {quiet} AS silent, incomplete, sidecars,
            coalesce(without_counts, 0) AS calls_without_counts,
            coalesce(without_credits, 0) AS calls_without_credits
        FROM contacts LEFT JOIN (
            SELECT user_id, count(*) - count({KNOWN_TOKENS}) AS without_counts,
                count(*) FILTER (credits IS NULL AND {bills_credits(preferences)})
                    AS without_credits
            FROM calls
            WHERE started_at >= {recent} AND status = 'ok' AND purpose IS DISTINCT FROM 'background'
                AND sources IN ('span', 'log', 'log+span', 'span+log')
            GROUP BY user_id
        ) USING (user_id)
        ORDER BY heard_at, user_id""",
        Contact,
    )
