"""The likely cause of each turn that the bill and the ledger do not agree on."""

import re
from bisect import bisect_left
from collections import defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Literal, NamedTuple

from buddyledger.reports.bill.export import Row, credits_of
from buddyledger.reports.bill.ledger_turns import LedgerTurn

Kind = Literal["agree", "differ", "only_on_bill", "only_here"]
# docs/bill.md says when each is given.
Cause = Literal[
    "unreported_credits",
    "missing_calls",
    "listed_apart",
    "rounding",
    "billed_less",
    "other_id",
    "media",
    "before_records",
    "background",
    "elsewhere",
    "bill_lags",
    "other_account",
]
_HALF_CENT = Decimal("0.005")
# The bill's times are cut to the minute, and the two clocks differ.
_NEAR = timedelta(minutes=2)
_MEDIA = re.compile(r"image|video|audio|speech|tts|seedream|seedance|-3d", re.IGNORECASE)


class Pair(NamedTuple):
    """One turn's rows on the bill and its calls in the ledger. One of the two may be missing."""

    rows: list[Row]
    turn: LedgerTurn | None

    @property
    def at(self) -> datetime:
        return self.turn.at if self.turn and not self.rows else self.rows[0].at

    @property
    def difference(self) -> Decimal:
        return credits_of(self.rows) - ((self.turn and self.turn.credits) or 0)

    @property
    def kind(self) -> Kind:
        if not self.rows or not self.turn:
            return "only_on_bill" if self.rows else "only_here"
        return "agree" if abs(self.difference) <= _HALF_CENT * len(self.rows) else "differ"


class Causes:
    """Finds each pair's cause. `turns` are all those around the bill's days, paired or not."""

    def __init__(self, pairs: list[Pair], turns: list[LedgerTurn], first_day: date | None) -> None:
        calls = sorted((call for turn in turns for call in turn.calls), key=lambda c: c.start_ms)
        self._first_day = first_day
        self._last_billed = max(row.at for pair in pairs for row in pair.rows)
        self._active = [call.at for call in calls]
        self._unreported = [call.at for call in calls if call.is_unreported]
        self._listed_apart = sorted(
            call.at
            for pair in pairs
            if pair.turn and pair.kind == "differ" and pair.difference < 0
            for call in pair.turn.calls
            if call.is_side_call and call.credits
        )
        # The times of the turns that one side lacks, by the difference that each makes.
        self._unmatched: dict[Decimal, list[datetime]] = defaultdict(list)
        for pair in sorted(pairs, key=lambda pair: pair.at):
            if pair.kind in ("only_on_bill", "only_here") and pair.difference:
                self._unmatched[round(pair.difference, 2)].append(pair.at)

    def of(self, pair: Pair) -> Cause | None:
        if pair.kind == "agree":
            return None
        if pair.turn and pair.rows:
            return self._of_difference(pair, pair.turn)
        if _any_near(self._unmatched.get(round(-pair.difference, 2), []), pair.at):
            return "other_id"
        if pair.turn:
            return "bill_lags" if pair.at >= self._last_billed else "other_account"
        return self._of_missing(pair.rows[0])

    def _of_difference(self, pair: Pair, turn: LedgerTurn) -> Cause:
        if pair.difference > 0 and any(call.is_unreported for call in turn.calls):
            return "unreported_credits"
        if abs(pair.difference) <= _HALF_CENT * (len(pair.rows) + len(turn.calls)):
            return "rounding"
        if pair.difference > 0:
            return "missing_calls"
        if len({call.is_side_call for call in turn.calls if call.credits}) > 1:
            return "listed_apart"
        return "bill_lags" if turn.calls[-1].at >= self._last_billed else "billed_less"

    def _of_missing(self, row: Row) -> Cause:
        if _MEDIA.search(row.model or ""):
            return "media"
        if self._first_day is None or row.at.date() < self._first_day:
            return "before_records"
        if _any_near(self._unreported, row.at):
            return "unreported_credits"
        if _any_near(self._listed_apart, row.at):
            return "listed_apart"
        return "background" if _any_near(self._active, row.at) else "elsewhere"


def _any_near(moments: list[datetime], at: datetime) -> bool:
    following = bisect_left(moments, at - _NEAR)
    return following < len(moments) and moments[following] <= at + _NEAR
