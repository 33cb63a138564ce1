"""What each address of the API answers. Every figure comes from `reports`."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta

from msgspec.structs import replace

from buddyledger.reports import Connection, calls, periods, totals
from buddyledger.reports.allowance import allowance
from buddyledger.reports.breakdowns import measures_by_day, sessions_with_users, usage_by_each
from buddyledger.reports.choices import filter_choices
from buddyledger.reports.credits import credits_of
from buddyledger.reports.health import skipped_records
from buddyledger.reports.parts import parts_of
from buddyledger.reports.selection import Selection
from buddyledger.reports.totals import Page, Row, Totals
from buddyledger.usage.errors import UserError
from buddyledger.web.questions import MEASURE_OF_UNIT, Question

Answer = Callable[[Connection, Question], Row]

SESSIONS_A_PAGE = 25
CALLS_A_PAGE = 100
_LARGEST_GROUPS = Page(100)
_CALENDAR_WEEKS = 52
_FILTERS = ("product", "model", "project", "purpose", "user", "machine")
_IN_CALENDAR = ("calls", "total_tokens", "cost_points", "credits")


class NotFound(Exception):
    pass


def overview(db: Connection, question: Question) -> Row:
    selection, largest = question.selection, MEASURE_OF_UNIT[question.unit]
    first, last = _days_of(question)
    period = "hour" if first and (last - first).days < 2 else "day"
    pages = {period: totals.EVERYTHING} | dict.fromkeys(
        ("model", "project", "product"), _LARGEST_GROUPS
    )
    series, models, projects, products = usage_by_each(db, selection, pages, largest).values()
    return _summary(db, question, series.total, models) | {
        "period": period,
        "series": series.rows,
        "calendar": _calendar(db, question, series),
        "models": _groups(models),
        "projects": _groups(projects),
        "products": _groups(products),
        "credits": credits_of(db, selection),
        "allowance": allowance(db, selection.preferences, datetime.now(UTC)),
        "skipped_records": skipped_records(db),
    }


def users(db: Connection, question: Question) -> Row:
    """Apart from the overview, where each user would multiply the groups of its one pass."""
    largest = MEASURE_OF_UNIT[question.unit]
    found = totals.usage(db, question.selection, ["user"], _LARGEST_GROUPS, largest)
    return _context(question) | {"total": found.total} | _groups(found)


def sessions(db: Connection, question: Question) -> Row:
    found = sessions_with_users(db, question.selection, _page(question, SESSIONS_A_PAGE))
    zone = question.selection.preferences.zone
    for row in (*found.rows, found.total):
        for name in ("started_at", "last_call_at"):
            if row[name]:
                row[name] = f"{row[name].replace(tzinfo=UTC).astimezone(zone):%Y-%m-%d %H:%M:%S}"
    paging = _paging(question, found.groups, SESSIONS_A_PAGE)
    return _summary(db, question, found.total) | _groups(found) | paging


def calls_in_order(db: Connection, question: Question) -> Row:
    selection = question.selection
    models = totals.usage(db, selection, ["model"])
    rows = calls.list_calls(db, selection, _page(question, CALLS_A_PAGE))
    paging = _paging(question, calls.count_rows(db, selection), CALLS_A_PAGE)
    return _summary(db, question, models.total, models) | {"rows": rows} | paging


def call(db: Connection, question: Question) -> Row:
    if question.call is None:
        raise UserError("Name a call, as in ?call=ID.")
    preferences = question.selection.preferences
    found = calls.call_by_id(db, Selection(preferences), question.call)
    if found is None:
        raise NotFound(f"No call has the id {question.call!r}.")
    rate = calls.rate_of(db, found)
    return _context(question) | {
        "call": found,
        "parts": parts_of(found),
        "claims": calls.claims_about(db, found) if found["conflict"] else [],
        "rate_source": rate and rate["source"],
    }


def coverage(db: Connection, question: Question) -> Row:
    found, outside = (
        totals.coverage(db, question.selection, [], t) for t in ("calls", "uncounted")
    )
    sources: dict[str, Row] = {}
    for row in found.rows:
        for name in row["sources"].split("+"):
            seen = sources.setdefault(name, {"source": name, "calls": 0, "alone": 0})
            seen["calls"] += row["calls"]
            seen["alone"] += row["calls"] if row["sources"] == name else 0
    return _context(question) | {
        "store_is_empty": not found.rows and not outside.rows and not calls.any_call(db),
        "total": found.total,
        "rows": found.rows,
        "sources": sorted(sources.values(), key=lambda seen: -seen["calls"]),
        "uncounted": outside.total,
        "skipped_records": skipped_records(db),
    }


def choices(db: Connection, question: Question) -> Row:
    selection = replace(question.selection, filters={})
    return filter_choices(db, selection, [*_FILTERS, *selection.preferences.attributes])


BY_NAME: dict[str, Answer] = {
    "overview": overview,
    "users": users,
    "sessions": sessions,
    "calls": calls_in_order,
    "call": call,
    "coverage": coverage,
    "choices": choices,
}


def _context(question: Question) -> Row:
    preferences = question.selection.preferences
    first, last = _days_of(question)
    return {
        "today": question.today,
        "first_day": first,
        "last_day": last,
        "timezone": preferences.timezone,
        "currency": preferences.currency,
        "currency_rate": preferences.currency_rate,
        "product_titles": preferences.product_titles,
    }


def _summary(db: Connection, question: Question, total: Row, models: Totals | None = None) -> Row:
    """`models`, where they are at hand, save a pass over the calls."""
    if models and models.groups == len(models.rows) and not total["audio_calls_without_price"]:
        counts = ({"model": r["model"], "calls": r["calls_without_price"]} for r in models.rows)
        unpriced = sorted((row for row in counts if row["calls"]), key=lambda row: -row["calls"])
    else:
        unpriced = total["calls_without_price"] and totals.unpriced_models(db, question.selection)
    return _context(question) | {
        "store_is_empty": not total["calls"] and not calls.any_call(db),
        "total": total,
        "unpriced_models": unpriced or [],
    }


def _days_of(question: Question) -> tuple[date | None, date]:
    """The range's first and last day on the user's calendar."""
    selection = question.selection
    since, until, zone = selection.since, selection.until, selection.preferences.zone
    first = periods.local_date(since, zone) if since else None
    if until is None:
        return first, max(question.today, first or question.today)
    return first, periods.local_date(until - timedelta(milliseconds=1), zone)


def _calendar(db: Connection, question: Question, series: Totals) -> Row:
    """The past year, or else the year that ends with the range, under the same filters."""
    selection, last = question.selection, _days_of(question)[1]
    if last > question.today - timedelta(weeks=_CALENDAR_WEEKS):
        last = question.today
    first = last - timedelta(last.weekday(), weeks=_CALENDAR_WEEKS)
    days = series.rows
    if selection.since or selection.until:
        zone = selection.preferences.zone
        since, until = (periods.midnight(day, zone) for day in (first, last + timedelta(1)))
        days = measures_by_day(db, replace(selection, since=since, until=until), _IN_CALENDAR)
    within = (row for row in days if str(first) <= row["day"] <= str(last))
    days = [{name: row[name] for name in ("day", *_IN_CALENDAR)} for row in within]
    return {"first_day": first, "last_day": last, "days": days}


def _groups(found: Totals) -> Row:
    return {"rows": found.rows, "groups": found.groups}


def _page(question: Question, size: int) -> Page:
    return Page(size, (question.page - 1) * size)


def _paging(question: Question, rows: int, size: int) -> Row:
    return {"page": question.page, "pages": max(-(-rows // size), 1), "page_size": size}
