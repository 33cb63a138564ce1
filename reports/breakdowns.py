"""Usage by several dimensions for the price of one pass over the calls.

Reading the files is most of a query's time. So the calls are added up once by every dimension
together, and each breakdown adds up those groups, with the measures and the code of `totals`.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from buddyledger.reports.query.selection import Selection
from buddyledger.reports.totals import (
    EVERYTHING,
    USAGE,
    Page,
    Row,
    Totals,
    add_up,
    derive,
    fetch_within,
    groups_sql,
    usage_measures,
)
from buddyledger.store.engine import Connection


def usage_by_each(
    db: Connection, selection: Selection, pages: Mapping[str, Page], largest: str = "total_tokens"
) -> dict[str, Totals]:
    """For each dimension, what `totals.usage` gives. They are periods, or named as columns."""
    measures = usage_measures(selection.preferences.credit_products)
    # Any of a group's times lies in the group's period.
    finest = groups_sql(selection, list(pages), measures | {"started_at": "min(started_at)"})
    fetch_within(db, selection, f"CREATE OR REPLACE TEMP TABLE finest AS {finest}")
    sums, filtered = {name: f"sum({name})" for name in USAGE}, replace(selection, filters={})
    found = {}
    for name, page in pages.items():
        totals = found[name] = add_up(db, filtered, [name], sums, largest, page, "finest")
        if not totals.groups:
            totals.total.update(
                {n: 0 for n, formula in USAGE.items() if formula.startswith("count")}
            )
        for row in (*totals.rows, totals.total):
            derive(row, selection.preferences)
    return found


def measures_by_day(db: Connection, selection: Selection, names: Sequence[str]) -> list[Row]:
    """Some of the measures of usage. The other columns are not read."""
    measures = {name: USAGE[name] for name in names}
    return add_up(db, selection, ["day"], measures, names[0], EVERYTHING).rows
