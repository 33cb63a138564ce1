"""A request's parameters, checked."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta

import msgspec
from msgspec.structs import replace

from buddyledger.model.errors import UserError
from buddyledger.model.policy import Policy
from buddyledger.reports.query import periods
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.query.units import UNITS

_SINGLE = ("since", "until", "unit", "page", "call", "sort", "table", "unknown")


class Circumstances(msgspec.Struct, frozen=True, kw_only=True):
    """What the sidecar knows when a request arrives, and the published files do not say."""

    preferences: Preferences = Preferences()
    policy: Policy = Policy()
    settings_are_broken: bool = False
    reader: str | None = None  # The user whose token came with the request.
    senders: tuple[str, ...] = ()  # The users who hold a valid token to send.


class Parameters(msgspec.Struct, frozen=True):
    """Together with a snapshot of the files, these settle the response."""

    circumstances: Circumstances
    selection: Selection
    today: date
    unit: str
    page: int
    call: str | None
    sort: str | None = None  # A column, with `-` before it for the largest first.
    table: str | None = None  # Of a download.
    ignored: tuple[str, ...] = ()


class BadParameter(UserError):
    """With a `reason` and the `value` at fault, which the page words in its own language."""

    def __init__(self, reason: str, value: str, message: object, **more: object) -> None:
        super().__init__(str(message))
        self.details = {"reason": reason, "value": value} | more


def ambiguous_id(parameter: str, start: str, ids: Sequence[str], message: object) -> BadParameter:
    """`ids` are some of those that have this start, for the page to offer."""
    return BadParameter("ambiguous", start, message, parameter=parameter, ids=ids)


def read_parameters(
    parameters: Iterable[tuple[str, str]], circumstances: Circumstances
) -> Parameters:
    """Any parameter that is not the API's own is a filter, and may be repeated."""
    preferences = circumstances.preferences
    filters: dict[str, list[str]] = defaultdict(list)
    for name, value in parameters:
        if re.search("[\ud800-\udfff]", name + value):
            raise UserError("Parameters must be UTF-8.")
        filters[name].append(value)
    given = {name: filters.pop(name) for name in _SINGLE if name in filters}
    if repeated := [name for name, values in given.items() if values[1:]]:
        raise UserError(f"Give {repeated[0]} once.")
    since, until, unit, page, call, sort, table, unknown = (
        given.get(name, [""])[0] for name in _SINGLE
    )
    # A link gathers parameters on its way, as from a chat program. A script's typo is refused.
    ignored = [n for n in filters if n not in preferences.dimensions] if unknown == "ignore" else []
    selection = _range(preferences, since, until)
    selection = replace(selection, filters={n: v for n, v in filters.items() if n not in ignored})
    selection.check(list(selection.filters))
    if unit and unit not in UNITS:
        raise UserError(f"{unit!r} is not a unit. Choose from: {', '.join(UNITS)}.")
    if page and not re.fullmatch("[1-9][0-9]{0,8}", page):
        raise BadParameter("page", page, f"{page!r} is not a page number. The first page is 1.")
    return Parameters(
        circumstances,
        selection,
        today=datetime.now(UTC).astimezone(preferences.zone).date(),
        unit=unit or "tokens",
        page=int(page or 1),
        call=call or None,
        sort=sort or None,
        table=table or None,
        ignored=tuple(ignored),
    )


def _range(preferences: Preferences, since: str, until: str) -> Selection:
    for text, end in ((since, False), (until, True)):
        if not text:
            continue
        try:
            bound = periods.read_bound(text, preferences.zone, datetime.now(UTC), end=end)
        except UserError as error:
            raise BadParameter("date", text, error) from None
        if bound.year not in (years := periods.SYSTEM_YEARS):
            message = f"A date must be in the years {years[0]} to {years[-1]}."
            raise BadParameter("year", text, message)
    try:
        return Selection.parse(preferences, since, until)
    except UserError as error:
        raise BadParameter("range", f"{since} – {until}", error) from None


def days_of(asked: Parameters) -> tuple[date | None, date]:
    """The range's first and last day on the user's calendar."""
    selection = asked.selection
    since, until, zone = selection.since, selection.until, selection.preferences.zone
    first = periods.local_date(since, zone) if since else None
    if until is None:
        return first, max(asked.today, first or asked.today)
    return first, periods.local_date(until - timedelta(milliseconds=1), zone)
