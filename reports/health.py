"""What the stored data says about the set-up."""

import msgspec

from buddyledger.reports.query.rows import fetch, fetch_count, fetch_one
from buddyledger.reports.query.selection import Preferences
from buddyledger.store.engine import Connection, literal, literals


class Example(msgspec.Struct):
    path: str | None
    line: int | None
    message: str


class Diagnostics(msgspec.Struct):
    """The diagnostics that share a code."""

    code: str
    count: int
    paths: list[str | None]
    examples: list[Example]


class SpansWithoutCounts(msgspec.Struct):
    without_counts: int
    lost: int  # Those among them whose counts no other source has.


def skipped_records(db: Connection, preferences: Preferences) -> int:
    harmless = literals(preferences.harmless_codes)
    return fetch_count(db, f"diagnostics WHERE code NOT IN ({harmless})")


def diagnostics_by_cause(db: Connection) -> list[Diagnostics]:
    query = """SELECT code, count(*) AS count, list(DISTINCT path)[:200] AS paths,
            min_by({'path': path, 'line': line, 'message': message}, (path, line), 3) AS examples
        FROM diagnostics GROUP BY code ORDER BY count DESC, code"""
    return fetch(db, query, Diagnostics)


def latest_records(db: Connection, product: str) -> tuple[float | None, float | None]:
    """In epoch seconds: the product's latest record that was exported, and that in a file here."""
    query = f"""SELECT epoch(max(observed_at) FILTER (source IN ('log', 'span'))),
            epoch(max(observed_at) FILTER (source = 'transcript'))
        FROM observations WHERE product = {literal(product)} AND NOT forwarded"""
    ((exported, saved),) = db.execute(query).fetchall()
    return exported, saved


def countless_spans(db: Connection, kind: str) -> SpansWithoutCounts:
    """How many spans of this kind lack counts, in the week up to the latest span."""
    query = f"""WITH recent AS (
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
        WHERE total_tokens IS NULL AND sources = 'span'"""
    return fetch_one(db, query, SpansWithoutCounts)
