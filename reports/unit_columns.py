"""A report's rows as a spreadsheet wants them: with every column, or those of one unit."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

import msgspec

from buddyledger.reports.calls import Call
from buddyledger.reports.formats import table_of
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.query.units import money
from buddyledger.reports.usage import Usage

NAMED_AMOUNTS = ("bill", "bill_currency", "list_price", "list_price_currency")
_PARTS = ("uncached", "cache_read", "cache_write", "output")
_OF_A_CALL = ("local_time", "call_id", "user_id", "session_id", "project", "model")
_Columns = dict[str, Callable[[Usage | Call], object]]


def full_table(
    rows: Sequence[msgspec.Struct], names_if_empty: Sequence[str], preferences: Preferences
) -> tuple[Sequence[str], Iterable[Iterable[object]]]:
    """The header and the cells of calls or their totals, with all their columns.

    Scripts rely on `cost` and `credits_cost`, whose names do not say which of the two is paid.
    Where both hold money, they are repeated under names that do, each with its currency.
    """
    names, cells = table_of(rows, names_if_empty)
    if not preferences.credit_price or "credits_cost" not in names:
        return names, cells
    bill, list_price = names.index("credits_cost"), names.index("cost")
    return [*names, *NAMED_AMOUNTS], (
        [*row, row[bill], preferences.credits_currency, row[list_price], preferences.currency]
        for row in map(list, cells)
    )


def unit_table(
    rows: Sequence[Usage | Call],
    by: Sequence[str],
    unit: str,
    preferences: Preferences,
    *,
    per_call: bool,
) -> tuple[list[str], list[list[object]]]:
    """The header and the cells. A group ends with the number of calls that its figure lacks."""
    figures, lacking = _figures(unit, preferences)
    before = [*_OF_A_CALL, *preferences.attributes] if per_call else [*by, "calls"]
    after = [] if per_call else lacking

    def cells(row: Usage | Call) -> list[object]:
        columns = flatten(row)
        own = (figure(row) for figure in figures.values())
        return [*(columns[name] for name in before), *own, *(columns[name] for name in after)]

    return [*before, *figures, *after], list(map(cells, rows))


def _figures(unit: str, preferences: Preferences) -> tuple[_Columns, list[str]]:
    code = preferences.credits_currency if unit == "credits" else preferences.currency
    currency: _Columns = {"currency": lambda _: code}
    unpriced = ["calls_without_counts", "calls_without_price"]
    if unit == "tokens":
        names = ("input", *_PARTS, "total")
        return _fields(*(f"{name}_tokens" for name in names)), ["calls_without_counts"]
    if unit == "credits":
        bill: _Columns = {"bill": lambda row: row.credits_cost}
        priced = bill | currency if preferences.credit_price else {}
        return _fields("credits") | priced, ["calls_without_credits"]
    if unit == "points":
        return _fields(*(f"{name}_points" for name in (*_PARTS, "cost"))), unpriced

    def in_money(name: str) -> Callable[[Usage | Call], object]:
        return lambda row: money(getattr(row, name), preferences)

    parts = {f"{name}_cost": in_money(f"{name}_points") for name in _PARTS}
    return parts | {"estimated_cost": in_money("cost_points")} | currency, unpriced


def _fields(*names: str) -> _Columns:
    return {name: attrgetter(name) for name in names}
