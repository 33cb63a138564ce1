"""What the terminal's first screen shows: how much, on what, and whether that is a problem."""

from datetime import datetime, timedelta

import msgspec

from buddyledger.reports.budgets.states import BudgetState, budget_states
from buddyledger.reports.footnotes import Footnotes, footnotes
from buddyledger.reports.health import skipped_records
from buddyledger.reports.payment import payment
from buddyledger.reports.query import periods
from buddyledger.reports.query.grouping import Totals
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.usage import Usage, usage
from buddyledger.reports.windows import Window, subscription_windows
from buddyledger.store.engine import Connection

RECENT_DAYS = 30
_DAYS, _LEADERS = Page(14, notable=True), Page(5)
# A unit that lacks more than this share of the calls would misrank them.
_MOST_MISSING = 0.2


class Overview(msgspec.Struct):
    """All but `everything` cover the recent days, or all time if those have no call."""

    today: str
    is_recent: bool
    unit: str  # The one in which all calls can be compared.
    days: Totals[Usage]
    products: Totals[Usage]
    models: Totals[Usage]
    footnotes: Footnotes
    everything: Usage
    windows: list[Window]
    budgets: list[BudgetState]
    skipped_records: int

    @property
    def follows_the_clock(self) -> bool:
        """Whether it changes within a day even without new calls, as a pace does."""
        return bool(self.budgets) or any(window.state != "reset" for window in self.windows)


class OverviewQuestion(msgspec.Struct, tag=True):
    preferences: Preferences
    now: datetime

    def answer(self, db: Connection) -> Overview:
        return overview(db, self.preferences, self.now)


def overview(db: Connection, preferences: Preferences, now: datetime) -> Overview:
    zone, whole = preferences.zone, Selection(preferences)
    today = periods.local_date(now, zone)
    since, until = (periods.midnight(today + timedelta(n), zone) for n in (1 - RECENT_DAYS, 1))
    days = usage(db, selection := Selection(preferences, since, until), ["day"], _DAYS)
    if not days.rows:
        days = usage(db, selection := whole, ["day"], _DAYS)
    notes = footnotes(db, selection)
    unit = _common_unit(days.total, notes, preferences)
    products, models = (
        usage(db, selection, [name], _LEADERS, UNITS[unit]) for name in ("product", "model")
    )
    return Overview(
        today=str(today),
        is_recent=selection is not whole,
        unit=unit,
        days=days,
        products=products,
        models=models,
        footnotes=notes,
        everything=usage(db, whole).total,
        windows=subscription_windows(db, preferences, now),
        budgets=budget_states(db, whole, now),
        skipped_records=skipped_records(db, preferences),
    )


def _common_unit(total: Usage, notes: Footnotes, preferences: Preferences) -> str:
    """Credits and list prices cannot be added, so tokens compare calls that are paid in both."""
    paid, tolerated = payment(notes, preferences), _MOST_MISSING * total.calls
    if total.credits and not paid.other_calls and total.calls_without_credits <= tolerated:
        return "credits"
    if total.cost and paid.estimate == "cost" and total.calls_without_price <= tolerated:
        return "money"
    return "tokens"
