"""The API's endpoints. Every figure comes from `reports`."""

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta

from msgspec.structs import replace

from buddyledger.model.errors import UserError
from buddyledger.pipeline.explain import claims_about
from buddyledger.reports import Connection, calls, caveats
from buddyledger.reports.breakdowns import Compared, breakdown, breakdowns
from buddyledger.reports.budgets.setting import ALLOWANCE
from buddyledger.reports.budgets.states import allowance_among, budget_states, most_pressing
from buddyledger.reports.choices import filter_choices
from buddyledger.reports.contacts import RECENT_DAYS, contacts, is_shared
from buddyledger.reports.context import session_context, steps_of
from buddyledger.reports.coverage import by_source, coverage, uncounted_by_reason
from buddyledger.reports.footnotes import footnotes
from buddyledger.reports.health import skipped_records
from buddyledger.reports.omissions import Gaps, gaps_by_user, omissions
from buddyledger.reports.parts import parts_of
from buddyledger.reports.payment import payment
from buddyledger.reports.query import periods
from buddyledger.reports.query.grouping import Totals
from buddyledger.reports.query.ids import short_ids
from buddyledger.reports.query.paging import EVERYTHING, Page
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.query.snapshot import only_user_of
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.sessions import (
    Session,
    largest_session,
    list_sessions,
    whole_sessions,
)
from buddyledger.reports.usage import Amounts, Usage, amounts_by_day, usage
from buddyledger.reports.why.findings import find
from buddyledger.reports.why.spending import spending, usual_unit
from buddyledger.reports.windows import subscription_windows
from buddyledger.web import sorting
from buddyledger.web.parameters import Parameters, ambiguous_id, days_of

Body = dict[str, object]  # A response's JSON, which may hold reports' structs.
Endpoint = Callable[[Connection, Parameters], Body]

SESSIONS_A_PAGE = 25
CALLS_A_PAGE = 100
_LARGEST_GROUPS = Page(100)
_BUDGETS_SHOWN = 10
_CLAIMS_SHOWN = 20
_CALENDAR_WEEKS = 52
_FILTERS = ("product", "model", "project", "purpose", "user", "machine")


class NotFound(Exception):
    pass


def overview(db: Connection, asked: Parameters) -> Body:
    selection, largest = asked.selection, UNITS[asked.unit]
    first, last = days_of(asked)
    period = "hour" if first and (last - first).days < 2 else "day"
    pages = {period: EVERYTHING} | dict.fromkeys(("model", "project", "product"), _LARGEST_GROUPS)
    series, models, projects, products = breakdowns(db, selection, pages, largest).values()
    skipped = skipped_records(db, selection.preferences)
    return _summary(db, asked, series.total, skipped) | {
        "period": period,
        "series": list(map(_starred, series.rows)),
        "calendar": _calendar(db, asked, series),
        "models": _groups(models),
        "projects": _groups(projects),
        "products": _groups(products),
        **_budgets(db, selection),
        "windows": _windows(db, selection),
        "skipped_records": skipped,
    }


def users(db: Connection, asked: Parameters) -> Body:
    """Apart from the overview, where each user would multiply the groups of its one pass."""
    selection, largest = asked.selection, UNITS[asked.unit]
    found = breakdown(db, selection, "user", _LARGEST_GROUPS, largest)
    is_hub, teams = is_shared(db), None
    if is_hub and "team" in selection.preferences.dimensions:
        teams = _groups(breakdown(db, selection, "team", _LARGEST_GROUPS, largest))
    more = {"total": found.total, "is_hub": is_hub, "teams": teams}
    return _context(db, asked) | more | _groups(found)


def findings(db: Connection, asked: Parameters) -> Body:
    """Tokens do not show what a pause cost, so in their place comes the unit that `why` takes."""
    selection = asked.selection
    unit = usual_unit(db, selection) if asked.unit == "tokens" else asked.unit
    return _context(db, asked) | {"unit": unit, "rows": find(spending(db, selection, unit))}


def last_contacts(db: Connection, asked: Parameters) -> Body:
    """Filters do not apply, since they would leave most users with no calls to count."""
    selection, senders = replace(asked.selection, filters={}), asked.circumstances.senders
    preferences, reader = selection.preferences, only_user_of(db)
    heard = {row.user: row for row in contacts(db, preferences, datetime.now(UTC))}
    never = [user for user in senders if user not in heard and reader in (None, user)]
    gaps = gaps_by_user(db, selection) if heard or never else {}

    def described(user: str) -> Body:
        row = heard.get(user)
        return {
            "user": user,
            "contact": row and _in_local_time(flatten(row), preferences),
            "gaps": gaps.get(user) or Gaps({}, 0, 0),
        }

    rows = list(map(described, [*never, *heard]))
    return _context(db, asked) | {"rows": rows, "recent_days": RECENT_DAYS}


def sessions(db: Connection, asked: Parameters) -> Body:
    selection = asked.selection
    found = list_sessions(db, selection, sorting.of_sessions(asked, SESSIONS_A_PAGE))
    more = {"largest": largest_session(db), "is_hub": is_shared(db)}
    ids = [row.dimensions["session"] for row in found.rows]
    listed = {"rows": _describe_sessions(db, selection, ids, found.rows), "groups": found.groups}
    paging = _paging(asked, found.groups, SESSIONS_A_PAGE)
    return _summary(db, asked, found.total) | listed | more | paging


def list_of_calls(db: Connection, asked: Parameters) -> Body:
    selection = asked.selection
    total = usage(db, selection).total
    rows = calls.list_calls(db, selection, sorting.of_calls(asked, CALLS_A_PAGE))
    count = calls.count_rows(db, selection)
    steps = steps_of(db, selection.preferences, rows)
    more = {
        "rows": rows,
        "cache_breaks": {call_id: step for call_id, step in steps.items() if step.cause},
        "groups": count,
        "largest": calls.largest_call(db, selection),
        "session": _session(db, selection),
        "is_hub": is_shared(db),
    }
    paging = _paging(asked, count, CALLS_A_PAGE)
    return _summary(db, asked, total) | more | paging


def session_chart(db: Connection, asked: Parameters) -> Body:
    selection = asked.selection
    named = selection.filters.get("session", [])
    if len(named) != 1:
        raise UserError("Name one session, as in ?session=ID.")
    whole = Selection(selection.preferences, filters={"session": named})
    unit = usual_unit(db, whole) if asked.unit == "tokens" else asked.unit
    return _context(db, asked) | {
        "rows": session_context(db, selection.preferences, named[0]),
        "unit": unit,
        "tools": spending(db, whole, unit).tools,
    }


def call(db: Connection, asked: Parameters) -> Body:
    if asked.call is None:
        raise UserError("Name a call, as in ?call=ID.")
    everything = Selection(asked.selection.preferences)
    found = calls.call_by_id(db, everything, asked.call)
    if found is None and (alike := calls.find_calls(db, everything, asked.call)):
        if alike[1:]:
            message = f"Several calls have an id that starts with {asked.call!r}. Give more of it."
            raise ambiguous_id("call", asked.call, [c.call_id for c in alike[:2]], message)
        (found,) = alike
    if found is None:
        raise NotFound(f"No call has the id {asked.call!r}.")
    rate = calls.rate_of(db, found)
    claims = claims_about(db, found, asked.circumstances.policy) if found.conflict else []
    return _context(db, asked) | {
        "call": found,
        "parts": parts_of(found, rate),
        "step": steps_of(db, everything.preferences, [found]).get(found.call_id),
        "claims": claims[:_CLAIMS_SHOWN],
        "rate_source": rate and rate.source,
    }


def source_coverage(db: Connection, asked: Parameters) -> Body:
    found = coverage(db, asked.selection)
    outside = uncounted_by_reason(db, asked.selection)
    return _context(db, asked) | {
        "store_is_empty": not found.rows and not outside and not calls.any_call(db),
        "total": found.total,
        "rows": found.rows,
        "sources": by_source(found.rows),
        "uncounted": outside,
        "skipped_records": skipped_records(db, asked.selection.preferences),
    }


def choices(db: Connection, asked: Parameters) -> Body:
    selection = replace(asked.selection, filters={})
    return {**filter_choices(db, selection, [*_FILTERS, *selection.preferences.attributes])}


BY_NAME: dict[str, Endpoint] = {
    "overview": overview,
    "users": users,
    "contacts": last_contacts,
    "findings": findings,
    "sessions": sessions,
    "calls": list_of_calls,
    "context": session_chart,
    "call": call,
    "coverage": source_coverage,
    "choices": choices,
}
# A pace and a silence change with the clock, although no call does.
AGEING = (overview, last_contacts)


def _context(db: Connection, asked: Parameters) -> Body:
    preferences = asked.selection.preferences
    first, last = days_of(asked)
    return {
        "today": asked.today,
        "first_day": first,
        "last_day": last,
        "timezone": preferences.timezone,
        "currency": preferences.currency,
        "credits_currency": preferences.credits_currency,
        "currency_rate": preferences.currency_rate,
        "credit_price": preferences.credit_price,
        "ignored": asked.ignored,
        "settings_are_broken": asked.circumstances.settings_are_broken,
        "product_titles": preferences.product_titles,
        "reader": asked.circumstances.reader,
        "is_limited": only_user_of(db) is not None,
    }


def _budgets(db: Connection, selection: Selection) -> Body:
    states = budget_states(db, selection, datetime.now(UTC))
    others = [state for state in states if state.name != ALLOWANCE]
    # A budget without a name has an English title, so the page makes its own from these.
    unnamed = {b.title: b.filters for b in selection.preferences.budgets if not b.name}
    rows = [
        flatten(state) | {"unnamed_where": unnamed.get(state.name)}
        for state in most_pressing(others, _BUDGETS_SHOWN)
    ]
    return {
        "allowance": allowance_among(states),
        "budgets": {"rows": rows, "groups": len(others)},
    }


def _windows(db: Connection, selection: Selection) -> list[Body]:
    """The shares are the vendors' own, so of the selection only its products apply."""
    preferences, products = selection.preferences, selection.filters.get("product")
    return [
        _in_local_time(flatten(window), preferences)
        for window in subscription_windows(db, preferences, datetime.now(UTC))
        if products is None or window.product in products
    ]


def _summary(db: Connection, asked: Parameters, total: Usage, skipped: int = 0) -> Body:
    notes = footnotes(db, asked.selection)
    return _context(db, asked) | {
        "store_is_empty": not total.calls and not calls.any_call(db),
        "total": _starred(total),
        "credits": notes.credits,
        "payment": payment(notes, asked.selection.preferences),
        "unpriced_models": notes.unpriced_models,
        "caveats": caveats.for_page(total, notes, asked.selection.preferences, skipped),
    }


def _calendar(db: Connection, asked: Parameters, series: Totals[Compared]) -> Body:
    """The past year, or else the year that ends with the range, under the same filters."""
    selection, last = asked.selection, days_of(asked)[1]
    if last >= _calendar_start(asked.today):
        last = asked.today
    first = _calendar_start(last)
    days = [
        Amounts(r.dimensions, r.calls, r.total_tokens, r.cost_points, r.credits)
        for r in series.rows
    ]
    if selection.since or selection.until:
        zone = selection.preferences.zone
        since, until = (periods.midnight(day, zone) for day in (first, last + timedelta(1)))
        days = amounts_by_day(db, replace(selection, since=since, until=until))
    days = [row for row in days if str(first) <= str(row.dimensions["day"]) <= str(last)]
    return {"first_day": first, "last_day": last, "days": days}


def _calendar_start(last: date) -> date:
    return last - timedelta(last.weekday(), weeks=_CALENDAR_WEEKS)


def _groups(found: Totals[Compared]) -> Body:
    return {"rows": list(map(_starred, found.rows)), "groups": found.groups}


def _starred(row: Usage) -> Body:
    return flatten(row) | {"omissions": omissions(row)}


def _session(db: Connection, selection: Selection) -> Body | None:
    """The one session that the filters name, also if none of its calls is selected."""
    named = selection.filters.get("session", [])
    if len(named) != 1 or not named[0]:
        return None
    (row,) = _describe_sessions(db, selection, named, list_sessions(db, selection).rows)
    return row if row["whole"] else None


def _describe_sessions(
    db: Connection, selection: Selection, ids: Sequence[str | None], rows: Sequence[Session]
) -> list[Body]:
    """Each session's selected calls if it has a row, with its short id and the `whole` session."""
    known, preferences = list(filter(None, ids)), selection.preferences
    selected = {r.dimensions["session"]: _in_local_time(_starred(r), preferences) for r in rows}
    wholes = {
        name: _in_local_time(flatten(row), preferences)
        for name, row in whole_sessions(db, selection, known).items()
    }
    short = short_ids(db, known)
    return [
        selected.get(name, {"session": name, "calls": 0})
        | {"whole": wholes.get(name), "short_id": name and short.get(name)}
        for name in ids
    ]


def _in_local_time(row: Body, preferences: Preferences) -> Body:
    """The row with its times, which are in UTC, as the user's clock shows them."""
    return row | {
        name: f"{moment.replace(tzinfo=UTC).astimezone(preferences.zone):%Y-%m-%d %H:%M:%S}"
        for name, moment in row.items()
        if isinstance(moment, datetime)
    }


def _paging(asked: Parameters, rows: int, size: int) -> Body:
    return {"page": asked.page, "pages": max(-(-rows // size), 1), "page_size": size}
