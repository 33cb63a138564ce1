"""Credits and money cannot be added up, so the calls of each way of paying are explained apart."""

from typing import Literal

from msgspec.structs import astuple

from buddyledger.reports.query.measures import IS_CALL, in_credits
from buddyledger.reports.query.narrowing import narrowed
from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection

# `money` is whatever is not billed in credits: a key of one's own, or a subscription.
Way = Literal["credits", "money"]


class _PaidIn(Selection, frozen=True):
    way: Way = "credits"

    def where(self) -> str:
        negation = "" if self.way == "credits" else "NOT "
        return f"{super().where()} AND {negation}{in_credits(self.preferences)}"


def paid_in(way: Way, selection: Selection) -> Selection:
    """Those of the selected calls that are paid for in this way."""
    fields = zip(Selection.__struct_fields__, astuple(selection), strict=False)
    return _PaidIn(**dict(fields), way=way)


def ways_of_paying(db: Connection, selection: Selection) -> list[Way]:
    """The ways in which the selected calls are paid for, credits first."""
    query = f"""SELECT DISTINCT if({in_credits(selection.preferences)}, 'credits', 'money')
        FROM calls WHERE {selection.where()} AND ({IS_CALL} OR credits > 0) ORDER BY 1"""
    with narrowed(db, selection):
        return [way for (way,) in db.execute(query).fetchall()]
