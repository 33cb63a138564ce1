"""The columns of the page's lists, as `reports` sorts them."""

from collections.abc import Collection, Mapping

from buddyledger.reports.totals import Page
from buddyledger.reports.why.spending import MEASURES
from buddyledger.web.questions import BadParameter, Question

_SESSIONS = {
    "session": "session",
    "user": "first_user",
    "project": "main_project",
    "start": "true_start",
    "time": "last_call_at",
    "calls": "calls",
    "hit": "cache_hit_rate",
}
_CALLS = {
    "time": "started_at",
    "user": "user_id",
    "project": "project",
    "model": "model",
    "first_token": "first_token_ms",
    "speed": "output_tokens_per_second",
    "hit": "cache_hit_rate",
}


def of_sessions(question: Question, size: int) -> Page:
    return _page(question, size, _SESSIONS, ascending=["session"])


def of_calls(question: Question, size: int) -> Page:
    return _page(question, size, _CALLS, ascending=[])


def _page(
    question: Question, size: int, columns: Mapping[str, str], ascending: Collection[str]
) -> Page:
    """`ascending` are the columns that `reports` puts in that order unless it is reversed."""
    page = Page(size, (question.page - 1) * size)
    if question.sort is None:
        return page
    name, known = question.sort.removeprefix("-"), {**columns, "amount": MEASURES[question.unit]}
    if name not in known:
        message = f"This list has no column {name!r}. Sort by: {', '.join(known)}."
        raise BadParameter("sort", name, message)
    descending = question.sort.startswith("-")
    return page._replace(sort=known[name], reverse=descending == (name in ascending))
