"""Budgets in their current period: used, left, and where the recent pace leads."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import msgspec

from buddyledger.reports.budgets.setting import ALLOWANCE, Budget
from buddyledger.reports.credits import Credits, credits_by
from buddyledger.reports.query import measures, periods
from buddyledger.reports.query.matching import AmbiguousId, Matched, Miss, match_filters
from buddyledger.reports.query.rows import fetch
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.query.snapshot import only_user_of
from buddyledger.reports.query.units import money
from buddyledger.store.engine import Connection

# The pace is the faster of these. Three days see a rush, and seven see past a weekend.
_PACE_DAYS = (3, 7)
# The amount, and the calls that it lacks, in each unit but credits.
_MEASURES = {
    "tokens": (measures.TOKENS, measures.MISSING_FROM_TOKENS),
    "money": (measures.COST_POINTS, measures.MISSING_FROM_COST),
}
_Filters = Mapping[str, Sequence[str]]
_Use = Credits  # The same figures serve every unit, but only credits are ever estimated.


class BudgetState(msgspec.Struct):
    """A budget, or one group's share of it, in the current period.

    `used` is what was reported, and `estimated` comes on top. The figures after them take both, and
    are None if there are calls but no figure for any of them.
    """

    name: str
    each: str | None
    group: str | None  # The value of `each`, which is empty for the calls that have none.
    unit: str
    period: str
    first_day: str
    last_day: str
    limit: float
    used: int | float | None
    estimated: float | None
    left: float | None
    share: float | None
    spent: bool
    per_day: float | None
    projected: float | None
    runs_out_on: str | None
    unreported_calls: int
    unestimated_calls: int
    unmatched: list[Miss]  # The names in its `where` that no call has. They may be misspelt.

    @property
    def total(self) -> float | None:
        """What is used, with the estimate."""
        return None if self.left is None else (self.used or 0) + (self.estimated or 0)


class Allowance(msgspec.Struct):
    """The state of `monthly_credits`, under the keys of a report's `allowance`."""

    first_day: str
    last_day: str
    used: float | None
    estimated: float | None
    left: float | None
    projected: float | None
    runs_out_on: str | None
    unestimated_calls: int
    credits: float
    credits_per_day: float | None
    calls_without_credits: int


class _Amount(msgspec.Struct):
    group: str | None
    condition: int
    amount: int | float | None
    missing: int


def budgets_of(preferences: Preferences) -> list[Budget]:
    granted = preferences.monthly_credits
    allowance = [Budget(name=ALLOWANCE, credits=granted, period="cycle")] if granted else []
    return [*allowance, *preferences.budgets]


def budget_states(
    db: Connection, view: Selection, now: datetime, holder: str | None = None
) -> list[BudgetState]:
    """A row for each budget that applies to the view, or each of its groups, fullest group first.

    The view's exact filters choose among the budgets, and never change a figure. With `holder`,
    the budgets of other users are left out.
    """
    preferences, reader = view.preferences, only_user_of(db)
    holder = holder if reader is None else reader
    asked = {**view.filters, **({} if holder is None else {"user": [holder]})}
    states = []
    for budget in budgets_of(preferences):
        scope, misses = _matched(db, budget, preferences)
        # This connection lacks the others' calls, so a shared budget would look too empty.
        is_own = budget.each == "user" or budget.filters.get("user") == [reader]
        if reader is not None and not is_own:
            continue
        if _applies(scope.filters, budget.each, view) and _overlap(scope.filters, asked):
            unmatched = _suspect(misses, scope, is_limited=reader is not None)
            states += _states(db, budget, scope, asked, now, unmatched)
    return states


def budgets_by_product(db: Connection, preferences: Preferences) -> dict[str, set[str]]:
    """For each coding agent, the names of the budgets that its calls can use up."""
    names: dict[str, set[str]] = {product: set() for product in preferences.product_titles}
    for budget in budgets_of(preferences):
        products = set(preferences.credit_products if budget.unit == "credits" else names)
        if "product" in budget.filters:
            products &= set(_matched(db, budget, preferences).selection.filters["product"])
        for product in products & names.keys():
            names[product].add(budget.title)
    return names


def most_pressing(states: Sequence[BudgetState], most: int) -> list[BudgetState]:
    """The `most` states to show, in order: each budget's fullest group before any second one."""
    first = {state.name: number for number, state in reversed(list(enumerate(states)))}

    def urgency(number: int) -> tuple[bool, bool, float]:
        state = states[number]
        return state.name != ALLOWANCE, first[state.name] != number, -(state.share or 0)

    return [states[number] for number in sorted(sorted(range(len(states)), key=urgency)[:most])]


def allowance_among(states: Sequence[BudgetState]) -> Allowance | None:
    state = next((state for state in states if state.name == ALLOWANCE), None)
    if state is None:
        return None
    return Allowance(
        state.first_day,
        state.last_day,
        state.used,
        state.estimated,
        state.left,
        state.projected,
        state.runs_out_on,
        state.unestimated_calls,
        credits=state.limit,
        credits_per_day=state.per_day,
        calls_without_credits=state.unreported_calls,
    )


def _matched(db: Connection, budget: Budget, preferences: Preferences) -> Matched:
    typed = Selection(preferences, filters=budget.filters)
    try:
        return match_filters(db, typed)
    except AmbiguousId as error:  # An id's start that became ambiguous must not stop reports.
        return Matched(typed, [error.miss])


def _suspect(misses: list[Miss], scope: Selection, *, is_limited: bool) -> list[Miss]:
    """The misses that may be mistakes. A known product that nobody has used yet is none.

    A reader who is limited to their own calls lacks the others' names, and so is only told of a
    filter that matches nothing at all.
    """
    known = {("product", name) for name in scope.preferences.product_titles}
    missed = Counter(miss.dimension for miss in misses)
    return [
        miss
        for miss in misses
        if (miss.dimension, miss.value) not in known
        and not (is_limited and missed[miss.dimension] < len(scope.filters[miss.dimension]))
    ]


def _applies(scope: _Filters, each: str | None, view: Selection) -> bool:
    """Whether a budget fits the view. A view of some people gets only budgets about people."""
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
    db: Connection,
    budget: Budget,
    scope: Selection,
    asked: _Filters,
    now: datetime,
    unmatched: list[Miss],
) -> list[BudgetState]:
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
        _state(budget, g, preferences, uses, start, end, now, unmatched)
        for g, uses in found.items()
    ]
    return sorted(states, key=lambda state: (-(state.share or 0), state.group or ""))


def _use_by_group(
    db: Connection, unit: str, selection: Selection, conditions: list[str], key: str
) -> dict[str | None, list[_Use]]:
    if unit == "credits":
        return credits_by(db, selection, conditions, key)
    amount, missing = _MEASURES[unit]
    # With a space in its name, the added column cannot clash with a kept attribute.
    query = f"""SELECT {key} AS "group", "condition number" AS condition,
            {amount.sql} AS amount, {missing.sql} AS missing
        FROM calls, range({len(conditions)}) AS numbers("condition number")
        WHERE {selection.where()} AND [{", ".join(conditions)}]["condition number" + 1]
        GROUP BY ALL"""
    rows = fetch(db, query, _Amount, selection)
    found = {row.group: [_Use()] * len(conditions) for row in rows}
    for row in rows:
        used = money(row.amount, selection.preferences) if unit == "money" else row.amount
        found[row.group][row.condition] = _Use(used, None, row.missing, row.missing)
    return found


def _state(
    budget: Budget,
    group: str | None,
    preferences: Preferences,
    uses: list[_Use],
    start: datetime,
    end: datetime,
    now: datetime,
    unmatched: list[Miss],
) -> BudgetState:
    period, *recent = uses
    zone = preferences.zone
    pace = max(use.total / days for use, days in zip(recent, _PACE_DAYS, strict=True))
    used = period.reported if period.unreported_calls else period.reported or 0.0
    is_known = used is not None or period.estimated is not None
    left = round(budget.limit - period.total, 9)
    to_come = pace * ((end - now) / timedelta(1))
    runs_out = now + timedelta(left / pace) if is_known and to_come > left > 0 else None
    return BudgetState(
        name=budget.title,
        each=budget.each,
        group=group,
        unit=budget.unit,
        period=budget.period,
        first_day=str(periods.local_date(start, zone)),
        last_day=str(periods.local_date(end, zone) - timedelta(1)),
        limit=budget.limit,
        used=used,
        estimated=period.estimated,
        left=round(left, 6) if is_known else None,
        share=round(period.total / budget.limit, 12) if is_known else None,
        spent=left <= 0,
        per_day=round(pace, 2) if is_known else None,
        projected=round(period.total + to_come, 2) if is_known else None,
        runs_out_on=str(periods.local_date(runs_out, zone)) if runs_out else None,
        unreported_calls=period.unreported_calls,
        unestimated_calls=period.unestimated_calls,
        unmatched=unmatched,
    )
