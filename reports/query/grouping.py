"""Calls added up by groups. The type of row says which measures are taken."""

from collections.abc import Collection, Mapping, Sequence
from typing import Generic, TypeVar

import msgspec

from buddyledger.reports.query.measures import Measure, measures_of
from buddyledger.reports.query.paging import EVERYTHING, Page, sort_term
from buddyledger.reports.query.rows import Group, create_table, fetch, fetch_count, fetch_one
from buddyledger.reports.query.selection import PERIODS, Selection
from buddyledger.reports.query.tool_shares import by_tool
from buddyledger.store.engine import Connection, identifier

G = TypeVar("G", bound=Group)


class Totals(msgspec.Struct, Generic[G]):
    """`total` covers every group, and `groups` counts them, also when `rows` is one page."""

    rows: list[G]
    total: G
    groups: int


def add_up(
    db: Connection,
    selection: Selection,
    kind: type[G],
    by: Sequence[str],
    page: Page = EVERYTHING,
    largest: str = "calls",
    table: str = "calls",
    measures: Mapping[str, Measure] | None = None,
) -> Totals[G]:
    """Periods come in order, and other groups with the `largest` measure first.

    `measures` replace those of `kind`, and may have more to sort by. All the groups stay in the
    temporary table `groups`.
    """
    measures = measures or measures_of(kind, selection.preferences)
    shown = {name: m for name, m in measures.items() if name in kind.__struct_fields__}
    create_table(db, "groups", groups_sql(selection, by, measures, table), selection)
    # A call counts under each of its tools, and once in the total.
    if "tool" in by or not all(measure.of_groups for measure in shown.values()):
        total = fetch_one(db, groups_sql(selection, [], shown, table), kind, selection)
    else:
        total = fetch_one(db, f"SELECT {columns_sql(regrouped(shown))} FROM groups", kind)
    rows = fetch(db, _page_sql(by, shown, measures, largest, page), kind)
    return Totals(rows, total, len(rows) if page == EVERYTHING else fetch_count(db, "groups"))


def regrouped(measures: Mapping[str, Measure]) -> dict[str, Measure]:
    """The same figures, taken from a table of groups that has them as columns."""
    return {
        name: Measure(measure.of_groups.format(identifier(name)), measure.of_groups)
        for name, measure in measures.items()
        if measure.of_groups
    }


def columns_sql(measures: Mapping[str, Measure]) -> str:
    return ", ".join(f"{measure.sql} AS {identifier(name)}" for name, measure in measures.items())


def groups_sql(
    selection: Selection, by: Sequence[str], measures: Mapping[str, Measure], table: str = "calls"
) -> str:
    keys = [n if n == "tool" else f"{selection.key(n)} AS {identifier(n)}" for n in by]
    columns = ", ".join([*keys, columns_sql(measures)])
    calls = f"(FROM {table} WHERE {selection.where()})"
    return f"SELECT {columns} FROM {by_tool(calls) if 'tool' in by else calls} GROUP BY ALL"


def _page_sql(
    by: Sequence[str], shown: Collection[str], sortable: Collection[str], largest: str, page: Page
) -> str:
    """One page of the table `groups`."""
    keys = {name: f"g.{identifier(name)}" for name in by}
    texts = (f"{Selection.shown(name, key)} AS {identifier(name)}" for name, key in keys.items())
    select = f"SELECT {', '.join([*texts, *shown])}"
    last = by[-1] if by and by[-1] not in PERIODS else None
    by_size = f"{identifier(largest)} DESC NULLS LAST"
    # Rows that share their first keys stay together.
    order = [key for name, key in keys.items() if name != last]
    order += [by_size, *([keys[last]] if last else [])]
    latest = [f"{key} DESC" for name, key in keys.items() if name in PERIODS]
    if page.sort:
        order.insert(0, sort_term(page.sort, page.reverse, keys, sortable, {}))
    elif page.notable and latest:
        kept = f"FROM groups AS g ORDER BY {', '.join([*latest, by_size, *order])} {page.sql()}"
        return f"{select} FROM ({kept}) AS g ORDER BY {', '.join(order)}"
    elif page.notable:
        order.insert(0, by_size)
    return f"{select} FROM groups AS g ORDER BY {', '.join(order)} {page.sql()}"
