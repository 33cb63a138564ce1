"""What the stored data says about the set-up."""

from buddyledger.model.errors import BAD_DETAIL
from buddyledger.reports.totals import Row, fetch
from buddyledger.store.engine import Connection, literals

# These are part of ordinary use, and leave nothing for the user to mend.
HARMLESS = ("credit_usage", "unfinished", "cut_generation", BAD_DETAIL)


def skipped_records(db: Connection) -> int:
    query = f"SELECT count(*) AS n FROM diagnostics WHERE code NOT IN ({literals(HARMLESS)})"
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


def countless_spans(db: Connection) -> Row:
    """In the week up to the latest span: calls that spans saw, and how many nothing gave counts."""
    (row,) = fetch(
        db,
        """WITH recent AS (
            FROM observations WHERE source = 'span' AND span LIKE '% stream' AND status = 'ok'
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
