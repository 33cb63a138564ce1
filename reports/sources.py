"""What each source saw, and what stays out of the totals."""

from collections.abc import Sequence

from buddyledger.reports.query.selection import Selection
from buddyledger.reports.totals import KNOWN_TOKENS, Row, fetch
from buddyledger.store.engine import Connection


def by_source(combinations: Sequence[Row]) -> list[Row]:
    """From the rows of `totals.coverage`. A call counts for every source that saw it."""

    def summed(name: str) -> Row:
        seen = [row for row in combinations if name in row["sources"].split("+")]
        alone = [row for row in seen if row["sources"] == name]
        return {
            "source": name,
            "calls": sum(row["calls"] for row in seen),
            "total_tokens": _tokens(seen),
            "alone": sum(row["calls"] for row in alone),
            "tokens_alone": _tokens(alone) if alone else 0,
        }

    names = {name for row in combinations for name in row["sources"].split("+")}
    return sorted(map(summed, sorted(names)), key=lambda row: -row["calls"])


def _tokens(rows: Sequence[Row]) -> int | None:
    known = [row["total_tokens"] for row in rows if row["total_tokens"] is not None]
    return sum(known) if known else None


def uncounted_by_reason(db: Connection, selection: Selection) -> list[Row]:
    return fetch(
        db,
        f"""SELECT left_out AS reason, count(*) AS records, sum({KNOWN_TOKENS}) AS tokens
        FROM uncounted WHERE {selection.where()} GROUP BY ALL ORDER BY ALL""",
    )
