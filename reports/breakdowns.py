"""Usage by one dimension at a time, with the figures by which its groups are compared."""

from collections.abc import Mapping
from typing import Annotated

from msgspec.structs import replace

from buddyledger.reports.query.grouping import Totals, add_up, groups_sql, regrouped
from buddyledger.reports.query.measures import IS_CALL, Measure, count_of, measures_of, min_of
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.rows import create_table
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.units import add_money
from buddyledger.reports.usage import Usage
from buddyledger.store.engine import Connection


def _calls_with(column: str) -> Measure:
    return count_of(f"{IS_CALL} AND {column} IS NOT NULL")


def _mean(column: str) -> Measure:
    """The mean over the calls that have the figure, so that unknown ones do not lower it."""
    calls = _calls_with(column).sql, f"sum(calls_with_{column})"
    return Measure(*(f"round(sum({column})::DOUBLE / nullif({n}, 0), 6)" for n in calls))


class Compared(Usage):
    calls_with_cost_points: Annotated[int, _calls_with("cost_points")]
    calls_with_credits: Annotated[int, _calls_with("credits")]
    cost_points_per_call: Annotated[float | None, _mean("cost_points")]
    credits_per_call: Annotated[float | None, _mean("credits")]


def breakdown(
    db: Connection, selection: Selection, dimension: str, page: Page, largest: str
) -> Totals[Compared]:
    totals = add_up(db, selection, Compared, [dimension], page, largest)
    add_money(selection.preferences, totals.total, *totals.rows)
    return totals


def breakdowns(
    db: Connection, selection: Selection, pages: Mapping[str, Page], largest: str
) -> dict[str, Totals[Compared]]:
    """A `breakdown` for each dimension, which must be a period or have its column's name.

    Reading the files is most of a query's time. So the calls are added up once by every dimension
    together, and each breakdown adds up those groups.
    """
    measures = measures_of(Compared, selection.preferences)
    # Any of a group's times lies in the group's period.
    finest = groups_sql(selection, list(pages), measures | {"started_at": min_of("started_at")})
    create_table(db, "finest", finest, selection)
    unfiltered, found, of_groups = replace(selection, filters={}), {}, regrouped(measures)
    for name, page in pages.items():
        totals = add_up(db, unfiltered, Compared, [name], page, largest, "finest", of_groups)
        add_money(selection.preferences, totals.total, *totals.rows)
        found[name] = totals
    return found
