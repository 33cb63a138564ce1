"""The ledger's side of a bill: its calls that are billed in credits, by turn."""

from collections import defaultdict
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

import msgspec

from buddyledger.reports.bill.cells import BEIJING
from buddyledger.reports.bill.export import Bill, plain_id
from buddyledger.reports.query.measures import in_credits, lacks_credits
from buddyledger.reports.query.rows import fetch
from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection, literal


class BilledCall(msgspec.Struct, gc=False):
    turn_id: str | None
    session_id: str | None
    start_ms: int
    model: str | None
    requested_model: str | None
    credits: Decimal | None
    is_unreported: bool  # It was billed, and does not say how much.
    is_side_call: bool  # A subagent's, a compaction or a background call.

    @property
    def at(self) -> datetime:
        return datetime.fromtimestamp(self.start_ms // 1000, BEIJING)


class LedgerTurn(NamedTuple):
    """The calls of one turn in order of time, or a single call that names no turn."""

    calls: list[BilledCall]

    @property
    def key(self) -> str:
        return plain_id(self.calls[0].turn_id or "")

    @property
    def at(self) -> datetime:
        return self.calls[0].at

    @property
    def credits(self) -> Decimal | None:
        known = [call.credits for call in self.calls if call.credits is not None]
        return sum(known, Decimal()) if known else None


def billed_calls(db: Connection, selection: Selection, bill: Bill) -> list[BilledCall]:
    """The calls of the bill's turns and days, and of a day each side for turns at midnight."""
    ids = " ".join({plain_id(row.request_id) for row in bill.rows if row.request_id})
    days = f"DATE {literal(str(min(bill.days)))} - 1 AND DATE {literal(str(max(bill.days)))} + 1"
    preferences = selection.preferences
    query = f"""SELECT turn_id, session_id, epoch_ms(started_at) AS start_ms, model,
            requested_model, credits, ({lacks_credits(preferences)}) IS TRUE AS is_unreported,
            coalesce(purpose != 'main', false) AS is_side_call
        FROM calls WHERE {selection.where()} AND {in_credits(preferences)}
            AND (credits IS NOT NULL OR is_unreported)
            AND ((started_at + INTERVAL 8 HOUR)::DATE BETWEEN {days}
                OR lower(replace(turn_id, '-', ''))
                    IN (SELECT unnest(string_split({literal(ids)}, ' '))))
        ORDER BY started_at, call_id"""
    return fetch(db, query, BilledCall)


def first_billed_day(db: Connection, selection: Selection) -> date | None:
    """The day in Beijing from which the ledger has any call that is billed in credits."""
    ((day,),) = db.execute(f"""SELECT (min(started_at) + INTERVAL 8 HOUR)::DATE
        FROM calls WHERE {selection.where()} AND {in_credits(selection.preferences)}""").fetchall()
    return day if isinstance(day, date) else None


def turns_of(calls: list[BilledCall]) -> list[LedgerTurn]:
    turns: dict[str | int, list[BilledCall]] = defaultdict(list)
    for number, call in enumerate(calls):
        turns[plain_id(call.turn_id or "") or number].append(call)
    return list(map(LedgerTurn, turns.values()))
