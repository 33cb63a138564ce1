"""The rows of the vendor's exports, found by their headers' names."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.model.fields import read_label
from buddyledger.reports.bill.cells import as_text, read_amount, read_moment
from buddyledger.reports.bill.sheets import MOST_ROWS, Sheet, sheets_of

# Headers by their letters in lower case. The English ones are for a user who renames the columns.
_HEADERS = {
    "requestid": "id",
    **dict.fromkeys(("积分消耗", "credits"), "credits"),
    **dict.fromkeys(("时间", "time"), "time"),
    **dict.fromkeys(("模型", "model"), "model"),
    **dict.fromkeys(("客户端", "使用端", "client"), "client"),
}
_ROWS_ABOVE_HEADER = 50
_LOOKS_LIKE_ID = re.compile(r"[\da-f]{8}-?[\da-f]{4}", re.IGNORECASE)
_Cells = tuple[int, dict[str, object]]  # A row's number, and its cells by `_HEADERS`' values.


class Row(NamedTuple):
    request_id: str | None
    at: datetime
    credits: Decimal
    model: str | None
    client: str | None


class Bill(NamedTuple):
    rows: list[Row]  # In order of time.
    days: set[date]  # In Beijing, from each file's first row to its last.
    repeated_rows: int  # Those left out because another file has them too.


def plain_id(turn_id: str) -> str:
    """A turn's id in one spelling: the IDE writes it with dashes, and the command line without."""
    return turn_id.replace("-", "").lower()


def read_bill(paths: Sequence[str]) -> Bill:
    """The rows of all the files. An id may repeat within one file.

    A request that is in several files is taken from the one that bills the most for it.
    """
    requests: dict[tuple[str, datetime], list[Row]] = {}
    days: set[date] = set()
    read = 0
    for rows in (rows for path in paths for rows in _read_file(path)):
        read += len(rows)
        first, last = min(row.at for row in rows).date(), max(row.at for row in rows).date()
        days.update(first + timedelta(n) for n in range((last - first).days + 1))
        own = defaultdict(list)
        for row in rows:
            # Saved as CSV, a time loses its seconds.
            own[plain_id(row.request_id or ""), row.at.replace(second=0, microsecond=0)].append(row)
        for key, same in own.items():
            requests[key] = max(requests.get(key, same), same, key=credits_of)
    kept = sorted((row for rows in requests.values() for row in rows), key=lambda row: row.at)
    return Bill(kept, days, read - len(kept))


def credits_of(rows: Sequence[Row]) -> Decimal:
    return sum((row.credits for row in rows), Decimal())


def _read_file(path: str) -> list[list[Row]]:
    """The rows of each sheet that has the headers."""
    try:
        tables = [cells for sheet in sheets_of(path) if (cells := _table(sheet)) is not None]
        if not tables:
            raise UserError(
                _(
                    "It has no row with the headers 积分消耗 and 时间. Give the vendor's xlsx "
                    "file, or that file saved as CSV in UTF-8 or GBK."
                )
            )
        if not (found := [rows for cells in tables if (rows := list(_rows(cells)))]):
            raise UserError(_("It has the headers, but no request below them."))
    except (UserError, OSError) as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else error
        raise UserError(
            _("{path} cannot be read as a bill. {cause}").format(path=path, cause=cause)
        ) from None
    return found


def _table(sheet: Sheet) -> list[_Cells] | None:
    """The known columns of the rows below the header, if the sheet has one."""
    numbered, number = enumerate(sheet, 1), 0
    header: list[str | None] = []
    table = []
    try:
        for number, row in islice(numbered, _ROWS_ABOVE_HEADER):
            names = [_HEADERS.get(re.sub(r"[\W_]", "", as_text(cell)).lower()) for cell in row]
            if "credits" in names and "time" in names:
                if any(name and names.count(name) > 1 for name in names):
                    raise UserError(_("Row {n} has one header twice.").format(n=number))
                header = names
                break
        for number, row in numbered if header else ():
            if number > MOST_ROWS:
                raise UserError(_("It has more than {n:,} rows.").format(n=MOST_ROWS))
            # Its cells have shifted, and any of them may be a piece of the prompt.
            if any(map(as_text, row[len(header) :])):
                raise UserError(_("Row {n} has more cells than the header.").format(n=number))
            table.append((number, {n: c for n, c in zip(header, row, strict=False) if n}))
    except csv.Error:
        if header:  # Before that, it is the sign of another separator.
            message = _("Row {n} is cut off, or has a stray quotation mark.")
            raise UserError(message.format(n=number + 1)) from None
    return table if header else None


def _rows(table: list[_Cells]) -> Iterator[Row]:
    total = Decimal()
    for (number, cells), at in zip(table, _moments(table), strict=True):
        request_id, model, client = (
            read_label(as_text(cells.get(name))) for name in ("id", "model", "client")
        )
        credits = read_amount(cells.get("credits"))
        if at and credits is not None:
            total += credits
            yield Row(request_id, at, credits, model, client)
        elif at:
            raise UserError(_("In row {n}, 积分消耗 is no number such as 1.25.").format(n=number))
        elif _LOOKS_LIKE_ID.search(request_id or "") or not _is_remark(cells, credits, total):
            message = _("In row {n}, 时间 is no time such as 2026-01-31 09:30:00.")
            raise UserError(message.format(n=number))


def _is_remark(cells: dict[str, object], credits: Decimal | None, total: Decimal) -> bool:
    """Whether a row without a time is empty, a note, or the sum of those above."""
    has_date = re.search(r"\d{4}", as_text(cells.get("time")))
    return not has_date and (credits is None or round(credits - total, 2) == 0)


def _moments(table: list[_Cells]) -> list[datetime | None]:
    """Each row's time. Dates that end in the year get the order of day and month that fits all."""
    month_first, day_first = (
        [read_moment(cells.get("time"), day_first=order) for _number, cells in table]
        for order in (False, True)
    )
    if month_first != day_first and month_first.count(None) == day_first.count(None):
        raise UserError(
            _(
                "Its dates may have the day or the month first. Give the xlsx file as it was "
                "downloaded, or write them like 2026-01-31."
            )
        )
    return min(month_first, day_first, key=lambda moments: moments.count(None))
