"""Everything that `buddyledger report` shows, as one result that can be saved as JSON."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from buddyledger.reports import caveats
from buddyledger.reports.budgets.states import BudgetState, budget_states
from buddyledger.reports.calls import Call, list_calls
from buddyledger.reports.footnotes import Footnotes, LeftOut, footnotes, left_out
from buddyledger.reports.health import skipped_records
from buddyledger.reports.labels import Labels, labels_of
from buddyledger.reports.query.grouping import Totals
from buddyledger.reports.query.matching import Miss, match_filters
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.speed import Speed, speed
from buddyledger.reports.usage import Usage, usage
from buddyledger.store.engine import Connection


class Request(NamedTuple):
    selection: Selection  # With its filters as they were typed.
    by: list[str]
    page: Page
    unit: str
    per_call: bool
    speed: bool
    with_labels: bool


class UsageTable(Totals[Usage], tag=True):
    pass


class SpeedTable(Totals[Speed], tag=True):
    pass


class CallTable(msgspec.Struct, tag=True):
    rows: list[Call]
    total: Usage
    groups: int


class Report(msgspec.Struct):
    table: UsageTable | SpeedTable | CallTable
    footnotes: Footnotes
    left_out: list[LeftOut]
    budgets: list[BudgetState]
    skipped_records: int
    misses: list[Miss]
    labels: Labels

    def caveats(self, request: Request) -> list[caveats.Caveat]:
        table, preferences = self.table, request.selection.preferences
        total = None if isinstance(table, SpeedTable) or not table.rows else table.total
        return caveats.for_report(
            total, self.footnotes, preferences, request.unit, self.left_out, self.skipped_records
        )


class ReportQuestion(msgspec.Struct, tag=True):
    request: Request
    now: datetime

    def answer(self, db: Connection) -> Report:
        selection, misses = match_filters(db, self.request.selection)
        table = _table(db, selection, self.request)
        return Report(
            table,
            footnotes(db, selection),
            left_out(db, selection),
            budget_states(db, selection, self.now),
            skipped_records(db, selection.preferences),
            misses,
            labels_of(db, selection.preferences, table.rows if self.request.with_labels else []),
        )


def _table(
    db: Connection, selection: Selection, request: Request
) -> UsageTable | SpeedTable | CallTable:
    if request.speed:
        timed = speed(db, selection, request.by, request.page)
        return SpeedTable(timed.rows, timed.total, timed.groups)
    if request.per_call:
        total = usage(db, selection).total
        calls = list_calls(db, selection, request.page, newest=True)
        return CallTable(calls, total, max(total.calls, len(calls)))
    used = usage(db, selection, request.by, request.page, UNITS[request.unit])
    return UsageTable(used.rows, used.total, used.groups)
