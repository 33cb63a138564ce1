"""A request's parameters, checked."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime

import msgspec

from buddyledger.reports.selection import Preferences, Selection
from buddyledger.usage.errors import UserError

MEASURE_OF_UNIT = {
    "tokens": "total_tokens",
    "points": "cost_points",
    "money": "cost_points",
    "credits": "credits",
}
_SINGLE = ("since", "until", "unit", "page", "call")
# Outside these, some systems cannot convert a moment to local time.
_YEARS = range(1971, 3000)


class Question(msgspec.Struct, frozen=True):
    """With a snapshot of files, this settles the answer."""

    selection: Selection
    today: date
    unit: str
    page: int
    call: str | None


def read_question(parameters: Iterable[tuple[str, str]], preferences: Preferences) -> Question:
    """Any parameter that is not the API's own is a filter, and may be repeated."""
    filters: dict[str, list[str]] = defaultdict(list)
    for name, value in parameters:
        if re.search("[\ud800-\udfff]", name + value):
            raise UserError("Parameters must be UTF-8.")
        filters[name].append(value)
    given = {name: filters.pop(name) for name in _SINGLE if name in filters}
    if repeated := [name for name, values in given.items() if values[1:]]:
        raise UserError(f"Give {repeated[0]} once.")
    since, until, unit, page, call = (given.get(name, [""])[0] for name in _SINGLE)
    selection = Selection.parse(preferences, since, until, filters)
    if any(bound and bound.year not in _YEARS for bound in (selection.since, selection.until)):
        raise UserError(f"A date must be in the years {_YEARS[0]} to {_YEARS[-1]}.")
    if unit and unit not in MEASURE_OF_UNIT:
        raise UserError(f"{unit!r} is not a unit. Choose from: {', '.join(MEASURE_OF_UNIT)}.")
    if page and not re.fullmatch("[1-9][0-9]{0,8}", page):
        raise UserError(f"{page!r} is not a page number. The first page is 1.")
    today = datetime.now(UTC).astimezone(preferences.zone).date()
    return Question(selection, today, unit or "tokens", int(page or 1), call or None)
