"""What the status line shows, for every session at once, so that it can be saved in advance."""

from datetime import datetime

from buddyledger.reports.budgets.setting import ALLOWANCE
from buddyledger.reports.budgets.states import CALLS_WITHOUT, budget_states, most_pressing
from buddyledger.reports.query import periods
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.totals import HIT_RATE, USAGE, Row, fetch, groups_sql, unreported_sql
from buddyledger.store.engine import Connection
from buddyledger.usage.pricing.costs import POINTS_PER_USD

_MOST_LIMITS = 3
_MEASURES = (
    *("credits", "cost_points", "total_tokens", "partial_calls"),
    *("input_tokens", "unsplit_input_tokens", "cache_read_tokens"),
)


def status(db: Connection, preferences: Preferences, now: datetime) -> Row:
    """It holds until `valid_until`, the next midnight, unless calls arrive.

    `today` and each of `sessions` has the values that `fields` names. `today` is None before the
    first call.
    """
    start, end = (periods.read_bound("today", preferences.zone, now, end=e) for e in (False, True))
    fields = {
        "credits": "credits",
        "credits_missing": "unreported > 0",
        "cost": f"cost_points::DOUBLE / {POINTS_PER_USD} * {preferences.currency_rate}",
        "cost_missing": "without_money + partial_calls > 0",
        "tokens": "total_tokens",
        "tokens_missing": "without_tokens + partial_calls > 0",
        "cache_hit_rate": f"round({HIT_RATE}, 6)",
    }
    measures = {name: USAGE[name] for name in _MEASURES}
    measures |= {f"without_{unit}": count for unit, count in CALLS_WITHOUT.items()}
    measures["unreported"] = f"count(*) FILTER ({unreported_sql(preferences.credit_products)})"
    columns = ", ".join(f"{formula} AS {name}" for name, formula in fields.items())

    def spending(selection: Selection, by: str) -> dict[object, list[object]]:
        groups = groups_sql(selection, [by], measures)
        rows = fetch(db, f"SELECT {by}, {columns} FROM ({groups}) WHERE {by} IS NOT NULL")
        return {row.pop(by): list(row.values()) for row in rows}

    return {
        "valid_until": end.timestamp(),
        "currency": preferences.currency,
        "fields": list(fields),
        "today": next(iter(spending(Selection(preferences, start, end), "day").values()), None),
        "sessions": spending(Selection(preferences), "session"),
        "limits": _limits(db, preferences, now),
    }


def _limits(db: Connection, preferences: Preferences, now: datetime) -> list[Row]:
    """Each has a `unit` (credits, cost or tokens), and a `name` if the unit does not tell which.

    `left` may be unknown, and is `exact`, `estimated` or `at_most`.
    """
    own = preferences.user
    states = budget_states(db, Selection(preferences), now, holder=own)
    return [
        {
            "name": None if state["name"] == ALLOWANCE else _name(state, own),
            "unit": "cost" if state["unit"] == "money" else state["unit"],
            "size": state["limit"],
            "left": state["left"],
            "accuracy": _accuracy(state),
        }
        for state in most_pressing(states, _MOST_LIMITS)
    ]


def _name(state: Row, own: str | None) -> str:
    is_plain = not state["group"] or (state["each"], state["group"]) == ("user", own)
    return str(state["name"]) if is_plain else f"{state['name']} ({state['group']})"


def _accuracy(state: Row) -> str:
    if state["estimated"]:
        return "estimated"
    return "at_most" if state["unreported_calls"] else "exact"
