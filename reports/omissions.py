"""What the figures of one row leave out. A front end stars such a figure, and words the kinds."""

from typing import Annotated

import msgspec

from buddyledger.reports.query import measures
from buddyledger.reports.query.grouping import add_up
from buddyledger.reports.query.rows import Group
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.usage import Usage
from buddyledger.store.engine import Connection


class Omission(msgspec.Struct):
    kind: str  # That of the caveat which says the same of a total.
    count: int  # Of calls, or for `unsplit_input` of tokens.


def omissions(row: Usage) -> dict[str, list[Omission]]:
    """What each of a row's figures leaves out, by column. A figure that is whole has no entry."""
    of_tokens = {"without_counts": row.calls_without_counts, "partial_calls": row.partial_calls}
    counts = {
        "total_tokens": of_tokens,
        "cost_points": of_tokens | {"without_price": row.calls_without_price},
        "credits": {"without_credits": row.calls_without_credits},
        "cache_hit_rate": {"unsplit_input": row.unsplit_input_tokens or 0},
    }
    return {
        column: [Omission(kind, count) for kind, count in kinds.items() if count]
        for column, kinds in counts.items()
        if any(kinds.values())
    }


class Gaps(Group):
    """Only these two figures of a group's `Usage`."""

    calls_without_counts: Annotated[int, measures.WITHOUT_COUNTS]
    calls_without_credits: Annotated[int, measures.without_credits]


def gaps_by_user(db: Connection, selection: Selection) -> dict[str | None, Gaps]:
    rows = add_up(db, selection, Gaps, ["user"], largest="calls_without_credits").rows
    return {row.dimensions["user"]: row for row in rows}
