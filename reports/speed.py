"""How long calls waited for their first token, and how fast they wrote."""

from collections.abc import Sequence
from typing import Annotated

from buddyledger.reports.query.grouping import Totals, add_up
from buddyledger.reports.query.measures import CALLS, count_of, quantile_of
from buddyledger.reports.query.paging import EVERYTHING, Page
from buddyledger.reports.query.rows import Group
from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection


class Speed(Group):
    calls: Annotated[int, CALLS]
    timed_calls: Annotated[int, count_of("duration_ms IS NOT NULL")]
    errors: Annotated[int, count_of("status = 'error'")]
    first_token_ms_median: Annotated[float | None, quantile_of("first_token_ms", 0.5)]
    first_token_ms_p95: Annotated[float | None, quantile_of("first_token_ms", 0.95)]
    tokens_per_second_median: Annotated[float | None, quantile_of("output_tokens_per_second", 0.5)]
    tokens_per_second_p95: Annotated[float | None, quantile_of("output_tokens_per_second", 0.95)]


def speed(
    db: Connection, selection: Selection, by: Sequence[str], page: Page = EVERYTHING
) -> Totals[Speed]:
    return add_up(db, selection, Speed, by, page)
