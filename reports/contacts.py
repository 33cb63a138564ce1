"""On a hub: when each user was last heard from, and whose figures are not whole."""

from datetime import datetime, timedelta

from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.totals import KNOWN_TOKENS, Row, fetch
from buddyledger.store.engine import Connection, literals

# A weekend with the laptop shut is no silence.
SILENT_DAYS = 4
RECENT_DAYS = 7


def contacts(db: Connection, preferences: Preferences, now: datetime) -> list[Row]:
    """A row for each user who has sent here, the longest silent first.

    `heard_at` is in UTC. `incomplete` says that the hub lacks records which the user's sidecar has
    sent. The two counts are of the last week's calls that only telemetry reported.
    """
    recent, quiet = (
        f"epoch_ms({round((now - timedelta(days)).timestamp() * 1000)})"
        for days in (RECENT_DAYS, SILENT_DAYS)
    )
    billed = f"list_contains([{literals(preferences.credit_products)}]::VARCHAR[], product)"
    return fetch(
        db,
        f"""SELECT user_id AS "user", heard_at, heard_at < {quiet} AS silent, incomplete,
            coalesce(without_counts, 0) AS calls_without_counts,
            coalesce(without_credits, 0) AS calls_without_credits
        FROM contacts LEFT JOIN (
            SELECT user_id, count(*) - count({KNOWN_TOKENS}) AS without_counts,
                count(*) FILTER (credits IS NULL AND {billed}) AS without_credits
            FROM calls
            WHERE started_at >= {recent} AND status = 'ok' AND purpose IS DISTINCT FROM 'background'
                AND sources IN ('span', 'log', 'log+span', 'span+log')
            GROUP BY user_id
        ) USING (user_id)
        ORDER BY heard_at, user_id""",
    )
