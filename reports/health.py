"""What the stored data says about the set-up."""

from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.totals import Row, fetch
from buddyledger.store.engine import Connection, literal, literals


def skipped_records(db: Connection, preferences: Preferences) -> int:
    harmless = literals(preferences.harmless_codes)
    query = f"SELECT count(*) AS n FROM diagnostics WHERE code NOT IN ({harmless})"
    return int(fetch(db, query)[0]["n"])


def diagnostics_by_cause(db: Connection) -> list[Row]:
    return fetch(
        db,
        """SELECT code, count(*) AS count, list(DISTINCT path)[:200] AS paths,
            min_by({'path': path, 'line': line, 'message': message}, (path, line), 3) AS examples
        FROM diagnostics GROUP BY code ORDER BY count DESC, code""",
    )


def latest_records(db: Connection, product: str) -> tuple[float | None, float | None]:
    """In epoch seconds: the product's latest record that was exported, and that in a file here."""
    (row,) = fetch(
        db,
        f"""SELECT epoch(max(observed_at) FILTER (source IN ('log', 'span'))) AS exported,
            epoch(max(observed_at) FILTER (source = 'transcript')) AS saved
        FROM observations WHERE product = {literals([product])} AND NOT forwarded""",
    )
    return row["exported"], row["saved"]


def countless_spans(db: Connection, kind: str) -> Row:
    """In the week up to the latest span: calls that spans saw, and how many nothing gave counts."""
    (row,) = fetch(
        db,
        f"""WITH recent AS (
            FROM observations
            WHERE source = 'span' AND ends_with(span, {literal(f" {kind}")}) AND status = 'ok'
            AND observed_at > (
                SELECT max(observed_at) - INTERVAL 7 DAY FROM observations WHERE source = 'span'
            )
        ), silent AS (
            SELECT call_key FROM recent EXCEPT
            SELECT call_key FROM observations WHERE source = 'span' AND input_tokens IS NOT NULL
        )
        SELECT (SELECT count(*) FROM silent) AS without_counts, count(*) AS lost
        FROM calls SEMI JOIN silent USING (call_key)
        WHERE total_tokens IS NULL AND sources = 'span'""",
    )
    return row
