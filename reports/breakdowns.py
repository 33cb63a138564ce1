"""Usage by several dimensions for the price of one pass over the calls.

Reading the files is most of a query's time. So the calls are added up once by every dimension
together, and each breakdown adds up those groups.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from buddyledger.reports.query.grouping import Totals, add_up, groups_sql, regrouped
from buddyledger.reports.query.measures import measures_of, min_of
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.rows import create_table
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.units import add_money
from buddyledger.reports.usage import Usage
from buddyledger.store.engine import Connection


def usage_by_each(
    db: Connection, selection: Selection, pages: Mapping[str, Page], largest: str = "total_tokens"
) -> dict[str, Totals[Usage]]:
    """What `usage` gives for each dimension. Each must be a period, or have its column's name."""
    measures = measures_of(Usage, selection.preferences)
    # Any of a group's times lies in the group's period.
    finest = groups_sql(selection, list(pages), measures | {"started_at": min_of("started_at")})
    create_table(db, "finest", finest, selection)
    filtered, found = replace(selection, filters={}), {}
    for name, page in pages.items():
        totals = add_up(db, filtered, Usage, [name], page, largest, "finest", regrouped(measures))
        add_money(selection.preferences, totals.total, *totals.rows)
        found[name] = totals
    return found
