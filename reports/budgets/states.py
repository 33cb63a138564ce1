"""Budgets in their current period: used, left, and where the recent pace leads."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from buddyledger.model.errors import UserError
from buddyledger.reports.budgets.setting import ALLOWANCE, Budget
from buddyledger.reports.credits import credits_by
from buddyledger.reports.query import periods
from buddyledger.reports.query.matching import Matched, match_filters
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.query.snapshot import only_user_of
from buddyledger.reports.totals import KNOWN_TOKENS, USAGE, Row, fetch_within, money
from buddyledger.store.engine import Connection

# The pace is the faster of these. Three days see a rush, and seven see past a weekend.
_PACE_DAYS = (3, 7)
# A request that failed without counts used nothing.
_UNCOUNTED = f"count(*) FILTER ({KNOWN_TOKENS} IS NULL AND status IS DISTINCT FROM 'error')"
CALLS_WITHOUT = {"tokens": _UNCOUNTED, "money": f"{_UNCOUNTED} + {USAGE['calls_without_price']}"}
_AMOUNTS = {"tokens": USAGE["total_tokens"], "money": USAGE["cost_points"]}
_Filters = Mapping[str, Sequence[str]]


class _Use(NamedTuple):
    """As `credits_among`, for any unit. Only credits are ever estimated."""

    reported: float | None = None
    estimated: float | None = None
    unreported_calls: int = 0
    unestimated_calls: int = 0

    @property
    def total(self) -> float:
        return (self.reported or 0) + (self.estimated or 0)


def budgets_of(preferences: Preferences) -> list[Budget]:
    granted = preferences.monthly_credits
    allowance = [Budget(name=ALLOWANCE, credits=granted, period="cycle")] if granted else []
    return [*allowance, *preferences.budgets]


def budget_states(
    db: Connection, view: Selection, now: datetime, holder: str | None = None
) -> list[Row]:
    """A row for each budget that applies to the view, or each of its groups, fullest group first.

    The view's exact filters choose among the budgets, and never change a figure. With `holder`,
    the budgets of other users are left out.
    """
    preferences, reader = view.preferences, only_user_of(db)
    holder = holder if reader is None else reader
    asked = {**view.filters, **({} if holder is None else {"user": [holder]})}
    states = []
    for budget in budgets_of(preferences):
        scope = _matched(db, budget, preferences).selection
        # This connection lacks the others' calls, so a shared budget would look too empty.
        is_own = budget.each == "user" or budget.filters.get("user") == [reader]
        if reader is not None and not is_own:
            continue
        if _applies(scope.filters, budget.each, view) and _overlap(scope.filters, asked):
            states += _states(db, budget, scope, asked, now)
    return states


def unmatched_filters(db: Connection, preferences: Preferences) -> list[str]:
    """A sentence for each name in a budget that no call has. It may be misspelt."""
    return [
        f"Budget {budget.title!r}: {miss}"
        for budget in preferences.budgets
        for miss in _matched(db, budget, preferences).misses
    ]


def most_pressing(states: Sequence[Row], most: int) -> list[Row]:
    """Each budget's fullest group comes before any second one. The order is kept."""
    first = {state["name"]: number for number, state in reversed(list(enumerate(states)))}

    def urgency(number: int) -> tuple[bool, bool, float]:
        state = states[number]
        return state["name"] != ALLOWANCE, first[state["name"]] != number, -(state["share"] or 0)

    return [states[number] for number in sorted(sorted(range(len(states)), key=urgency)[:most])]


def allowance_among(states: Sequence[Row]) -> Row | None:
    """The state of `monthly_credits`, under the keys of a report's `allowance`."""
    same = ("first_day", "last_day", "used", "estimated", "left", "projected", "runs_out_on")
    keys = {name: name for name in (*same, "unestimated_calls")} | {
        "credits": "limit",
        "credits_per_day": "per_day",
        "calls_without_credits": "unreported_calls",
    }
    found = (state for state in states if state["name"] == ALLOWANCE)
    return next(({key: state[name] for key, name in keys.items()} for state in found), None)


def _matched(db: Connection, budget: Budget, preferences: Preferences) -> Matched:
    typed = Selection(preferences, filters=budget.filters)
    try:
        return match_filters(db, typed)
    except UserError as error:  # An id's start that has become ambiguous must not stop reports.
        return Matched(typed, [str(error)])


def _applies(scope: _Filters, each: str | None, view: Selection) -> bool:
    """Whoever asks about some people is not shown everyone's use."""
    people = {"user", "machine", *view.preferences.attributes} & view.filters.keys()
    return not people or bool(people & {each, *scope})


def _overlap(scope: _Filters, asked: _Filters) -> bool:
    return all(_among(name, scope[name], asked[name]) for name in scope.keys() & asked.keys())


def _among(dimension: str, values: Sequence[str], wanted: Sequence[str]) -> bool:
    if dimension != "project":
        return not set(values).isdisjoint(wanted)
    # A project also goes by the end of its name.
    pairs = ((f"/{value}", f"/{other}") for value in values for other in wanted)
    return any(one.endswith(other) or other.endswith(one) for one, other in pairs)


def _states(
    db: Connection, budget: Budget, scope: Selection, asked: _Filters, now: datetime
) -> list[Row]:
    preferences, each = scope.preferences, budget.each
    name = "today" if budget.period == "day" else budget.period
    start, end = (
        periods.read_bound(name, preferences.zone, now, end=end, cycle_day=preferences.cycle_day)
        for end in (False, True)
    )
    starts = [start, *(now - timedelta(days) for days in _PACE_DAYS)]
    found = _use_by_group(
        db,
        budget.unit,
        Selection(preferences, min(starts), end, scope.filters),
        [Selection(preferences, since).where() for since in starts],
        f"coalesce({scope.key(each)}, '')" if each else "NULL",
    )
    nothing = [_Use()] * len(starts)
    if each and each in asked:
        allowed = scope.filters.get(each)
        wanted = [v for v in asked[each] if allowed is None or _among(each, [v], allowed)]
        found = {g: uses for g, uses in found.items() if _among(each, [g or ""], wanted)}
        found |= {v: nothing for v in wanted if not _among(each, [g or "" for g in found], [v])}
    elif not found:
        found = {None: nothing}
    states = [
        {"name": budget.title, "each": each, "group": group}
        | _state(budget, preferences, uses, start, end, now)
        for group, uses in found.items()
    ]
    return sorted(states, key=lambda state: (-(state["share"] or 0), state["group"] or ""))


def _use_by_group(
    db: Connection, unit: str, selection: Selection, conditions: list[str], key: str
) -> dict[str | None, list[_Use]]:
    if unit == "credits":
        credits = credits_by(db, selection, conditions, key)
        return {group: [_Use(**row) for row in rows] for group, rows in credits.items()}
    amount, missing = _AMOUNTS[unit], CALLS_WITHOUT[unit]
    # With a space in its name, the added column cannot clash with a kept attribute.
    rows = fetch_within(
        db,
        selection,
        f"""SELECT {key} AS "group", "condition number", {amount} AS amount, {missing} AS missing
        FROM calls, range({len(conditions)}) AS numbers("condition number")
        WHERE {selection.where()} AND [{", ".join(conditions)}]["condition number" + 1]
        GROUP BY ALL""",
    )
    found = {row["group"]: [_Use()] * len(conditions) for row in rows}
    for row in rows:
        used = money(row["amount"], selection.preferences) if unit == "money" else row["amount"]
        use = _Use(used, None, row["missing"], row["missing"])
        found[row["group"]][row["condition number"]] = use
    return found


def _state(
    budget: Budget,
    preferences: Preferences,
    uses: list[_Use],
    start: datetime,
    end: datetime,
    now: datetime,
) -> Row:
    """`used` is what was reported, and `estimated` comes on top.

    The other figures take both, and are None if there are calls but no figure for any of them.
    """
    period, *recent = uses
    zone = preferences.zone
    pace = max(use.total / days for use, days in zip(recent, _PACE_DAYS, strict=True))
    used = period.reported if period.unreported_calls else period.reported or 0.0
    is_known = used is not None or period.estimated is not None
    left = round(budget.limit - period.total, 9)
    to_come = pace * ((end - now) / timedelta(1))
    runs_out = now + timedelta(left / pace) if is_known and to_come > left > 0 else None
    return {
        "unit": budget.unit,
        "period": budget.period,
        "first_day": str(periods.local_date(start, zone)),
        "last_day": str(periods.local_date(end, zone) - timedelta(1)),
        "limit": budget.limit,
        "used": used,
        "estimated": period.estimated,
        "left": round(left, 6) if is_known else None,
        "share": round(period.total / budget.limit, 12) if is_known else None,
        "spent": left <= 0,
        "per_day": round(pace, 2) if is_known else None,
        "projected": round(period.total + to_come, 2) if is_known else None,
        "runs_out_on": runs_out and str(periods.local_date(runs_out, zone)),
        "unreported_calls": period.unreported_calls,
        "unestimated_calls": period.unestimated_calls,
    }
