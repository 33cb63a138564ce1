"""All that `why` says of some calls, or of those among them that are paid for in one way."""

import msgspec

from buddyledger.reports import caveats
from buddyledger.reports.footnotes import Footnotes, LeftOut, footnotes, left_out
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.why.cheaper_model import cheaper_model
from buddyledger.reports.why.figures import CheaperModel, Spending
from buddyledger.reports.why.findings import Finding, find
from buddyledger.reports.why.spending import COSTLIEST, spending, usual_unit
from buddyledger.reports.why.ways_of_paying import Way, paid_in
from buddyledger.store.engine import Connection


class Explanation(msgspec.Struct):
    paid_in: Way | None  # None for the calls of every way together.
    spending: Spending
    findings: list[Finding]
    cheaper_model: CheaperModel | None
    footnotes: Footnotes
    left_out: list[LeftOut]

    def caveats(self, preferences: Preferences) -> list[caveats.Caveat]:
        total, unit = self.spending.total, self.spending.unit
        return caveats.for_spending(total, self.footnotes, preferences, unit, self.left_out)


def explain(
    db: Connection,
    selection: Selection,
    unit: str | None = None,
    costliest: Page = COSTLIEST,
    way: Way | None = None,
) -> Explanation:
    """Explain the selected calls' spending, by default in the unit that most of them have."""
    selection = paid_in(way, selection) if way else selection
    found = spending(db, selection, unit or usual_unit(db, selection), costliest)
    cheaper = cheaper_model(db, selection, found)
    notes = footnotes(db, selection), left_out(db, selection)
    return Explanation(way, found, find(found), cheaper, *notes)
