"""A bill beside the ledger: turn by turn, or by day and model if no id matches."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from typing import Literal, get_args

import msgspec

from buddyledger.reports.bill.causes import Cause, Causes, Kind, Pair
from buddyledger.reports.bill.export import Bill, Row, credits_of, plain_id
from buddyledger.reports.bill.ledger_turns import (
    BilledCall,
    LedgerTurn,
    billed_calls,
    first_billed_day,
    turns_of,
)
from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection


class Amounts(msgspec.Struct, kw_only=True):
    """Credits on both sides. None means that a side has no such turn, or does not say how many."""

    bill_credits: Decimal | None
    ledger_credits: Decimal | None
    difference: Decimal = Decimal()  # What the bill has more.

    def __post_init__(self) -> None:
        self.difference = (self.bill_credits or Decimal()) - (self.ledger_credits or 0)


class Turn(Amounts):
    kind: Kind
    cause: Cause | None
    turn_id: str | None
    time: str  # In Beijing.
    model: str | None
    client: str | None
    session_id: str | None


class Group(Amounts):
    kind: Kind
    cause: Cause | None  # None in the sum of a whole kind.
    turns: int


class DayAndModel(Amounts):
    day: date
    model: str | None


class Comparison(msgspec.Struct):
    first_day: date
    last_day: date
    matched_by: Literal["id", "day_and_model"]
    total: Amounts
    calls_without_credits: int
    repeated_rows: int
    kinds: list[Group] = []
    causes: list[Group] = []  # The largest difference first.
    turns: list[Turn] = []
    days: list[DayAndModel] = []


def compare(db: Connection, selection: Selection, bill: Bill) -> Comparison:
    """A turn that runs past midnight counts whole, on the day that the bill has it or it began."""
    calls = billed_calls(db, selection, bill)
    ledger_turns = turns_of(calls)
    pairs = _pairs(bill, ledger_turns)
    span = min(bill.days), max(bill.days)
    if not any(pair.rows and pair.turn for pair in pairs):
        calls = [call for call in calls if call.at.date() in bill.days]
        days, unreported = _by_day_and_model(bill.rows, calls), sum(c.is_unreported for c in calls)
        total = Amounts(**_sums(days))
        return Comparison(*span, "day_and_model", total, unreported, bill.repeated_rows, days=days)
    causes = Causes(pairs, ledger_turns, first_billed_day(db, selection))
    turns = [_turn(pair, causes.of(pair)) for pair in pairs]
    by_cause: dict[tuple[Kind, Cause], list[Turn]] = defaultdict(list)
    for turn in turns:
        if turn.cause:
            by_cause[turn.kind, turn.cause].append(turn)
    return Comparison(
        *span,
        "id",
        Amounts(**_sums(turns)),
        sum(call.is_unreported for call in calls if call.at.date() in bill.days),
        bill.repeated_rows,
        [_group(kind, None, [t for t in turns if t.kind == kind]) for kind in get_args(Kind)],
        sorted((_group(*key, own) for key, own in by_cause.items()), key=largest_first),
        turns,
    )


def largest_first(amounts: Amounts) -> Decimal:
    return -abs(amounts.difference)


def _pairs(bill: Bill, turns: list[LedgerTurn]) -> list[Pair]:
    """Both sides' turns, paired by id and in order of time.

    A call without an id and without credits has nothing to compare, and is left out.
    """
    billed: dict[str | int, list[Row]] = defaultdict(list)
    for number, row in enumerate(bill.rows):
        billed[plain_id(row.request_id or "") or number].append(row)
    pairs = [
        Pair(billed.pop(turn.key, []), turn)
        for turn in turns
        if turn.key in billed or (turn.at.date() in bill.days and (turn.key or turn.credits))
    ]
    return sorted(pairs + [Pair(rows, None) for rows in billed.values()], key=lambda pair: pair.at)


def _turn(pair: Pair, cause: Cause | None) -> Turn:
    row, call = next(iter(pair.rows), None), pair.turn.calls[0] if pair.turn else None
    return Turn(
        pair.kind,
        cause,
        call.turn_id if call else pair.rows[0].request_id,
        f"{pair.at:%Y-%m-%d %H:%M:%S}",
        (row.model if row else None) or (call.model if call else None),
        row.client if row else None,
        call.session_id if call else None,
        bill_credits=credits_of(pair.rows) if pair.rows else None,
        ledger_credits=pair.turn.credits if pair.turn else None,
    )


def _group(kind: Kind, cause: Cause | None, turns: list[Turn]) -> Group:
    return Group(kind, cause, len(turns), **_sums(turns))


def _sums(rows: Sequence[Amounts]) -> dict[str, Decimal]:
    return {
        "bill_credits": _sum(row.bill_credits for row in rows),
        "ledger_credits": _sum(row.ledger_credits for row in rows),
    }


def _sum(credits: Iterable[Decimal | None]) -> Decimal:
    return sum(filter(None, credits), Decimal())


def _by_day_and_model(rows: list[Row], calls: list[BilledCall]) -> list[DayAndModel]:
    """A call goes under the bill's name for its model, which may be the one that it asked for."""
    billed: dict[tuple[date, str], list[Decimal]] = defaultdict(list)
    here: dict[tuple[date, str], list[Decimal]] = defaultdict(list)
    for row in rows:
        billed[row.at.date(), (row.model or "").lower()].append(row.credits)
    for call in calls:
        model, requested = (call.model or "").lower(), (call.requested_model or "").lower()
        # `-x` is the paid variant of a model, and a bill may have no column of models.
        keys = [(call.at.date(), name) for name in (model, requested or model, f"{model}-x", "")]
        key = next((key for key in keys if key in billed), keys[0])
        here[key] += [] if call.credits is None else [call.credits]
    return [
        DayAndModel(
            day,
            model or None,
            bill_credits=_sum(own) if (own := billed.get((day, model))) else None,
            ledger_credits=_sum(own) if (own := here.get((day, model))) else None,
        )
        for day, model in sorted({*billed, *here})
    ]
