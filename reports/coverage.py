"""What each source saw, and what stays out of the totals."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from buddyledger.reports.query import measures
from buddyledger.reports.query.grouping import Totals, add_up
from buddyledger.reports.query.measures import KNOWN_TOKENS, count_of, sum_known, sum_of
from buddyledger.reports.query.rows import Group, fetch
from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection

# A session's total of which its calls leave nothing is not worth showing.
_UNCOUNTED = "(FROM uncounted WHERE grain != 'session' OR total_tokens > 0)"


class Coverage(Group):
    calls: Annotated[int, measures.CALLS]
    conflicts: Annotated[int, count_of("conflict")]
    calls_without_counts: Annotated[int, measures.WITHOUT_COUNTS]
    claimed_tokens: Annotated[int | None, sum_of(f"coalesce(claimed_tokens, {KNOWN_TOKENS})")]
    total_tokens: Annotated[int | None, measures.TOKENS]
    partial_calls: Annotated[int, measures.PARTIAL]


class SourceCoverage(msgspec.Struct):
    source: str
    calls: int
    total_tokens: int | None
    alone: int  # Calls that no other source saw.
    tokens_alone: int | None


class Uncounted(msgspec.Struct):
    reason: str
    records: int
    tokens: int | None


def coverage(
    db: Connection, selection: Selection, by: Sequence[str] = (), *, counted: bool = True
) -> Totals[Coverage]:
    """By each combination of sources: the calls, or else what stays out of the totals."""
    by = [*(name for name in by if name != "sources"), "sources"]
    return add_up(db, selection, Coverage, by, table="calls" if counted else _UNCOUNTED)


def by_source(combinations: Sequence[Coverage]) -> list[SourceCoverage]:
    """A call counts for every source that saw it."""

    def sources(row: Coverage) -> list[str]:
        return str(row.dimensions["sources"]).split("+")

    def summed(name: str) -> SourceCoverage:
        seen = [row for row in combinations if name in sources(row)]
        alone = [row for row in seen if sources(row) == [name]]
        return SourceCoverage(
            name,
            sum(row.calls for row in seen),
            sum_known(row.total_tokens for row in seen),
            sum(row.calls for row in alone),
            sum_known(row.total_tokens for row in alone) if alone else 0,
        )

    names = {name for row in combinations for name in sources(row)}
    return sorted(map(summed, sorted(names)), key=lambda row: -row.calls)


def uncounted_by_reason(db: Connection, selection: Selection) -> list[Uncounted]:
    query = f"""SELECT left_out AS reason, count(*) AS records, {measures.TOKENS.sql} AS tokens
        FROM {_UNCOUNTED} WHERE {selection.where()} GROUP BY ALL ORDER BY ALL"""
    return fetch(db, query, Uncounted)
