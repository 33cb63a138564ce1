"""What the status line shows, for every session at once, so that it can be saved in advance."""

from datetime import datetime

from buddyledger.reports.budgets.setting import ALLOWANCE
from buddyledger.reports.budgets.states import (
    BudgetState,
    budget_states,
    budgets_by_product,
    most_pressing,
)
from buddyledger.reports.query import measures, periods
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.status_figures import (
    EVERY_PRODUCT,
    Limit,
    ProductFigures,
    Spent,
    StatusFigures,
)
from buddyledger.store.engine import Connection, literals
from buddyledger.usage.pricing.costs import POINTS_PER_USD

_MOST_LIMITS = 3
_CREDITS = " credits"  # No product has this name.


def status(db: Connection, preferences: Preferences, now: datetime) -> StatusFigures:
    start, end = (periods.read_bound("today", preferences.zone, now, end=e) for e in (False, True))
    own, credited = preferences.user, preferences.credit_products
    states = budget_states(db, Selection(preferences), now, holder=own)
    counted_by = budgets_by_product(db, preferences)
    # The products that bill in credits draw on one account, so they share their day.
    in_credits = f"product IN ({literals(['', *credited])})"
    payer = f"unnest(['{EVERY_PRODUCT}', if({in_credits}, '{_CREDITS}', product)])"
    today = _spent_by(db, Selection(preferences, start, end), payer)

    def figures_of(product: str) -> ProductFigures:
        shown = [state for state in states if not product or state.name in counted_by[product]]
        return {
            "today": today.get(_CREDITS if product in credited else product),
            "limits": [_limit(state, own) for state in most_pressing(shown, _MOST_LIMITS)],
        }

    return {
        "valid_until": end.timestamp(),
        "currency": preferences.currency,
        "sessions": _spent_by(db, Selection(preferences), "session_id"),
        "products": {p: figures_of(p) for p in (EVERY_PRODUCT, *preferences.product_titles)},
    }


def _spent_by(db: Connection, selection: Selection, key: str) -> dict[str, Spent]:
    preferences, partial = selection.preferences, measures.PARTIAL.sql
    query = f"""SELECT "spent by",
            {measures.CREDITS.sql}::DOUBLE, {measures.without_credits(preferences).sql} > 0,
            {measures.COST_POINTS.sql}::DOUBLE / {POINTS_PER_USD} * {preferences.currency_rate},
            {measures.MISSING_FROM_COST.sql} + {partial} > 0,
            {measures.TOKENS.sql}, {measures.MISSING_FROM_TOKENS.sql} + {partial} > 0,
            round({measures.CACHE_HIT_RATE.sql}, 6), min(product)
        FROM (SELECT *, {key} AS "spent by" FROM calls WHERE {selection.where()})
        WHERE "spent by" IS NOT NULL GROUP BY 1"""
    return {name: Spent(*values) for name, *values in db.execute(query).fetchall()}


def _limit(state: BudgetState, own: str | None) -> Limit:
    is_plain = not state.group or (state.each, state.group) == ("user", own)
    name = state.name if is_plain else f"{state.name} ({state.group})"
    return {
        "name": None if state.name == ALLOWANCE else name,
        "unit": "cost" if state.unit == "money" else state.unit,
        "size": state.limit,
        "left": state.left,
        "accuracy": (
            "estimated" if state.estimated else "at_most" if state.unreported_calls else "exact"
        ),
        "unmatched": [miss.value for miss in state.unmatched],
    }
