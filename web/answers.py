"""What each address of the API answers. Every figure comes from `reports`."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from buddyledger.model.errors import UserError
from buddyledger.reports import Connection, calls, totals
from buddyledger.reports.breakdowns import measures_by_day, usage_by_each
from buddyledger.reports.budgets.setting import ALLOWANCE
from buddyledger.reports.budgets.states import allowance_among, budget_states, most_pressing
from buddyledger.reports.choices import filter_choices
from buddyledger.reports.contacts import RECENT_DAYS, contacts
from buddyledger.reports.context import session_context
from buddyledger.reports.footnotes import footnotes
from buddyledger.reports.health import skipped_records
from buddyledger.reports.listings import (
    is_shared,
    largest_call,
    largest_session,
    list_sessions,
    whole_sessions,
)
from buddyledger.reports.parts import parts_of
from buddyledger.reports.query import periods
from buddyledger.reports.query.ids import short_ids
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.sources import by_source, uncounted_by_reason
from buddyledger.reports.totals import Page, Row, Totals
from buddyledger.reports.why.spending import MEASURES, spending, usual_unit
from buddyledger.web import sorting
from buddyledger.web.questions import Question, days_of

Answer = Callable[[Connection, Question], Row]

SESSIONS_A_PAGE = 25
CALLS_A_PAGE = 100
_LARGEST_GROUPS = Page(100)
_BUDGETS_SHOWN = 10
_CALENDAR_WEEKS = 52
_FILTERS = ("product", "model", "project", "purpose", "user", "machine")
_IN_CALENDAR = ("calls", "total_tokens", "cost_points", "credits")


class NotFound(Exception):
    pass


def overview(db: Connection, question: Question) -> Row:
    selection, largest = question.selection, MEASURES[question.unit]
    first, last = days_of(question)
    period = "hour" if first and (last - first).days < 2 else "day"
    pages = {period: totals.EVERYTHING} | dict.fromkeys(
        ("model", "project", "product"), _LARGEST_GROUPS
    )
    series, models, projects, products = usage_by_each(db, selection, pages, largest).values()
    return _summary(db, question, series.total) | {
        "period": period,
        "series": series.rows,
        "calendar": _calendar(db, question, series),
        "models": _groups(models),
        "projects": _groups(projects),
        "products": _groups(products),
        **_budgets(db, selection),
        "skipped_records": skipped_records(db, question.selection.preferences),
    }


def users(db: Connection, question: Question) -> Row:
    """Apart from the overview, where each user would multiply the groups of its one pass."""
    selection, largest = question.selection, MEASURES[question.unit]
    found = totals.usage(db, selection, ["user"], _LARGEST_GROUPS, largest)
    is_hub, teams = is_shared(db), None
    if is_hub and "team" in selection.preferences.dimensions:
        teams = _groups(totals.usage(db, selection, ["team"], _LARGEST_GROUPS, largest))
    more = {"total": found.total, "is_hub": is_hub, "teams": teams}
    return _context(question) | more | _groups(found)


def findings(db: Connection, question: Question) -> Row:
    """Tokens do not show what a pause cost, so in their place comes the unit that `why` takes."""
    selection = question.selection
    unit = usual_unit(db, selection) if question.unit == "tokens" else question.unit
    return _context(question) | {"unit": unit, "rows": spending(db, selection, unit)["findings"]}


def last_contacts(db: Connection, question: Question) -> Row:
    preferences = question.selection.preferences
    rows = contacts(db, preferences, datetime.now(UTC))
    for row in rows:
        heard_at = row["heard_at"].replace(tzinfo=UTC).astimezone(preferences.zone)
        row["heard_at"] = f"{heard_at:%Y-%m-%d %H:%M}"
    return _context(question) | {"rows": rows, "recent_days": RECENT_DAYS}


def sessions(db: Connection, question: Question) -> Row:
    selection = question.selection
    found = list_sessions(db, selection, sorting.of_sessions(question, SESSIONS_A_PAGE))
    more = {"largest": largest_session(db), "is_hub": is_shared(db)}
    _describe_sessions(db, selection, found.rows)
    paging = _paging(question, found.groups, SESSIONS_A_PAGE)
    return _summary(db, question, found.total) | _groups(found) | more | paging


def list_of_calls(db: Connection, question: Question) -> Row:
    selection = question.selection
    total = totals.usage(db, selection, []).total
    rows = calls.list_calls(db, selection, sorting.of_calls(question, CALLS_A_PAGE))
    count = calls.count_rows(db, selection)
    more = {
        "rows": rows,
        "groups": count,
        "largest": largest_call(db, selection),
        "session": _session(db, selection),
        "is_hub": is_shared(db),
    }
    paging = _paging(question, count, CALLS_A_PAGE)
    return _summary(db, question, total) | more | paging


def session_chart(db: Connection, question: Question) -> Row:
    selection = question.selection
    named = selection.filters.get("session", [])
    if len(named) != 1:
        raise UserError("Name one session, as in ?session=ID.")
    return _context(question) | {"rows": session_context(db, selection.preferences, named[0])}


def call(db: Connection, question: Question) -> Row:
    if question.call is None:
        raise UserError("Name a call, as in ?call=ID.")
    everything = Selection(question.selection.preferences)
    found = calls.call_by_id(db, everything, question.call)
    if found is None and len(alike := calls.find_calls(db, everything, question.call)) == 1:
        (found,) = alike
    if found is None:
        raise NotFound(f"No call has the id {question.call!r}.")
    rate = calls.rate_of(db, found)
    return _context(question) | {
        "call": found,
        "parts": parts_of(found, rate),
        "claims": calls.claims_about(db, found) if found["conflict"] else [],
        "rate_source": rate and rate["source"],
    }


def coverage(db: Connection, question: Question) -> Row:
    found = totals.coverage(db, question.selection, [])
    outside = uncounted_by_reason(db, question.selection)
    return _context(question) | {
        "store_is_empty": not found.rows and not outside and not calls.any_call(db),
        "total": found.total,
        "rows": found.rows,
        "sources": by_source(found.rows),
        "uncounted": outside,
        "skipped_records": skipped_records(db, question.selection.preferences),
    }


def choices(db: Connection, question: Question) -> Row:
    selection = replace(question.selection, filters={})
    return filter_choices(db, selection, [*_FILTERS, *selection.preferences.attributes])


BY_NAME: dict[str, Answer] = {
    "overview": overview,
    "users": users,
    "contacts": last_contacts,
    "findings": findings,
    "sessions": sessions,
    "calls": list_of_calls,
    "context": session_chart,
    "call": call,
    "coverage": coverage,
    "choices": choices,
}


def _context(question: Question) -> Row:
    preferences = question.selection.preferences
    first, last = days_of(question)
    return {
        "today": question.today,
        "first_day": first,
        "last_day": last,
        "timezone": preferences.timezone,
        "currency": preferences.currency,
        "credits_currency": preferences.credits_currency,
        "currency_rate": preferences.currency_rate,
        "ignored": question.ignored,
        "settings_are_broken": question.settings_are_broken,
        "product_titles": preferences.product_titles,
    }


def _budgets(db: Connection, selection: Selection) -> Row:
    states = budget_states(db, selection, datetime.now(UTC))
    others = [state for state in states if state["name"] != ALLOWANCE]
    return {
        "allowance": allowance_among(states),
        "budgets": {"rows": most_pressing(others, _BUDGETS_SHOWN), "groups": len(others)},
    }


def _summary(db: Connection, question: Question, total: Row) -> Row:
    notes = footnotes(db, question.selection)
    return _context(question) | {
        "store_is_empty": not total["calls"] and not calls.any_call(db),
        "total": total,
        "credits": notes["credits"],
        "unpriced_models": notes["unpriced_models"],
    }


def _calendar(db: Connection, question: Question, series: Totals) -> Row:
    """The past year, or else the year that ends with the range, under the same filters."""
    selection, last = question.selection, days_of(question)[1]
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


def _session(db: Connection, selection: Selection) -> Row | None:
    """The one session that the filters name, also if none of its calls is selected."""
    named = selection.filters.get("session", [])
    if len(named) != 1 or not named[0]:
        return None
    rows = list_sessions(db, selection).rows or [{"session": named[0], "calls": 0}]
    _describe_sessions(db, selection, rows)
    return rows[0] if rows[0]["whole"] else None


def _describe_sessions(db: Connection, selection: Selection, rows: list[Row]) -> None:
    ids = [row["session"] for row in rows if row["session"]]
    wholes, shortened = whole_sessions(db, selection, ids), short_ids(db, ids)
    zone = selection.preferences.zone
    for row in (*rows, *wholes.values()):
        for name in ("started_at", "last_call_at"):
            if row.get(name):
                row[name] = f"{row[name].replace(tzinfo=UTC).astimezone(zone):%Y-%m-%d %H:%M:%S}"
    for row in rows:
        row["whole"], row["short_id"] = wholes.get(row["session"]), shortened.get(row["session"])


def _paging(question: Question, rows: int, size: int) -> Row:
    return {"page": question.page, "pages": max(-(-rows // size), 1), "page_size": size}
