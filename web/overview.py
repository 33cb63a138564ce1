"""The endpoints of the overview: its figures, and the panels that arrive after them."""

from datetime import UTC, date, datetime, timedelta

from msgspec.structs import replace

from buddyledger.reports import Connection
from buddyledger.reports.breakdowns import Compared, breakdown, breakdowns
from buddyledger.reports.budgets.setting import ALLOWANCE
from buddyledger.reports.budgets.states import allowance_among, budget_states, most_pressing
from buddyledger.reports.contacts import RECENT_DAYS, contacts, is_shared
from buddyledger.reports.health import skipped_records
from buddyledger.reports.omissions import Gaps, gaps_by_user
from buddyledger.reports.query import periods
from buddyledger.reports.query.grouping import Totals
from buddyledger.reports.query.paging import EVERYTHING, Page
from buddyledger.reports.query.rows import fetch_count, flatten
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.snapshot import only_user_of
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.usage import Amounts, amounts_by_day
from buddyledger.reports.why.explanations import explain
from buddyledger.reports.why.ways_of_paying import ways_of_paying
from buddyledger.reports.windows import subscription_windows
from buddyledger.web.bodies import Body, common_fields, in_local_time, starred, summary
from buddyledger.web.parameters import Parameters, days_of

_BREAKDOWNS = {
    "models": "model",
    "projects": "project",
    "products": "product",
    "tiers": "tier",
    "branches": "branch",
}
_LARGEST_GROUPS = Page(100)
_BUDGETS_SHOWN = 10
_CALENDAR_WEEKS = 52


def overview(db: Connection, asked: Parameters) -> Body:
    selection, largest = asked.selection, UNITS[asked.unit]
    first, last = days_of(asked)
    period = "hour" if first and (last - first).days < 2 else "day"
    pages = {period: EVERYTHING} | dict.fromkeys(_BREAKDOWNS.values(), _LARGEST_GROUPS)
    found = breakdowns(db, selection, pages, largest)
    series = found[period]
    skipped = skipped_records(db, selection.preferences)
    return summary(db, asked, series.total, skipped) | {
        "period": period,
        "series": list(map(starred, series.rows)),
        "calendar": _calendar(db, asked, series),
        **{key: _groups(found[dimension]) for key, dimension in _BREAKDOWNS.items()},
        **_budgets(db, selection),
        "windows": _windows(db, selection),
        "skipped_records": skipped,
        "reader_lacks_calls": _reader_lacks_calls(db, asked),
    }


def users(db: Connection, asked: Parameters) -> Body:
    """Usage by user and team. In the overview's one pass, each user would multiply the groups."""
    selection, largest = asked.selection, UNITS[asked.unit]
    found = breakdown(db, selection, "user", _LARGEST_GROUPS, largest)
    is_hub, teams = is_shared(db), None
    if is_hub and "team" in selection.preferences.dimensions:
        teams = _groups(breakdown(db, selection, "team", _LARGEST_GROUPS, largest))
    more = {"total": found.total, "is_hub": is_hub, "teams": teams}
    return common_fields(db, asked) | more | _groups(found)


def findings(db: Connection, asked: Parameters) -> Body:
    """What stands out. Tokens show no cost, so in their place each way of paying has its unit."""
    unit = None if asked.unit == "tokens" else asked.unit
    ways = [] if unit else ways_of_paying(db, asked.selection)
    rows = []
    for way in ways if ways[1:] else [None]:
        found = explain(db, asked.selection, unit, way=way)
        own = list(map(flatten, found.findings))
        if found.cheaper_model:
            own.append({"kind": "cheaper_model", **flatten(found.cheaper_model)})
        rows += [row | {"paid_in": way, "unit": found.spending.unit} for row in own]
    return common_fields(db, asked) | {"rows": rows}


def last_contacts(db: Connection, asked: Parameters) -> Body:
    """When each user was last heard from. Filters would leave most with no calls, so none apply."""
    selection, senders = replace(asked.selection, filters={}), asked.circumstances.senders
    preferences, reader = selection.preferences, only_user_of(db)
    heard = {row.user: row for row in contacts(db, preferences, datetime.now(UTC))}
    never = [user for user in senders if user not in heard and reader in (None, user)]
    gaps = gaps_by_user(db, selection) if heard or never else {}

    def described(user: str) -> Body:
        row = heard.get(user)
        return {
            "user": user,
            "contact": row and in_local_time(flatten(row), preferences),
            "gaps": gaps.get(user) or Gaps({}, 0, 0),
        }

    rows = list(map(described, [*never, *heard]))
    return common_fields(db, asked) | {"rows": rows, "recent_days": RECENT_DAYS}


def _reader_lacks_calls(db: Connection, asked: Parameters) -> bool:
    reader = asked.circumstances.reader
    own = Selection(asked.selection.preferences, filters={"user": [reader or ""]})
    return reader is not None and not fetch_count(db, f"(FROM calls WHERE {own.where()} LIMIT 1)")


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
        in_local_time(flatten(window), preferences)
        for window in subscription_windows(db, preferences, datetime.now(UTC))
        if products is None or window.product in products
    ]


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
    return {"rows": list(map(starred, found.rows)), "groups": found.groups}
