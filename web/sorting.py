"""The columns of the page's lists, as `reports` sorts them."""

from collections.abc import Collection, Mapping

from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.sessions import WHOLE_START
from buddyledger.web.parameters import BadParameter, Parameters

_SESSIONS = {
    "session": "session",
    "user": "first_user",
    "project": "main_project",
    "product": "main_product",
    "start": WHOLE_START,
    "time": "last_call_at",
    "calls": "calls",
    "hit": "cache_hit_rate",
}
_CALLS = {
    "time": "started_at",
    "user": "user_id",
    "project": "project",
    "product": "product",
    "model": "model",
    "first_token": "first_token_ms",
    "speed": "output_tokens_per_second",
    "hit": "cache_hit_rate",
}


def of_sessions(asked: Parameters, size: int) -> Page:
    return _page(asked, size, _SESSIONS, ascending=["session"])


def of_calls(asked: Parameters, size: int) -> Page:
    return _page(asked, size, _CALLS, ascending=[])


def _page(
    asked: Parameters, size: int, columns: Mapping[str, str], ascending: Collection[str]
) -> Page:
    """`ascending` are the columns that `reports` puts in that order unless it is reversed."""
    page = Page(size, (asked.page - 1) * size)
    if asked.sort is None:
        return page
    name, known = asked.sort.removeprefix("-"), {**columns, "amount": UNITS[asked.unit]}
    if name not in known:
        message = f"This list has no column {name!r}. Sort by: {', '.join(known)}."
        raise BadParameter("sort", name, message)
    descending = asked.sort.startswith("-")
    return page._replace(sort=known[name], reverse=descending == (name in ascending))
