"""Credits and times as the vendor writes them, and as spreadsheets save them again."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from decimal import Decimal

from buddyledger.model.counts import MAX_CREDITS

BEIJING = timezone(timedelta(hours=8))
_PLAIN = re.compile(r"-?\d*\.?\d+(e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII)
# Credits have at most two decimals, so the last separator is the decimal one.
_LOCALIZED = re.compile(r"(-?\d{1,3}(?:[,. ']\d{3})+|-?\d+)[.,](\d{1,2})", re.ASCII)
_TIME = re.compile(
    r"(\d{1,4})[-/.年](\d\d?)[-/.月](\d{1,4})日?"
    r"(?:[ T]+(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([AP]M)?)?",
    re.IGNORECASE,
)
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=BEIJING)  # Of spreadsheets' serial numbers.
_YEARS = range(2000, 2100)


def as_text(cell: object) -> str:
    """A cell's text, without full-width forms and without the spaces around it."""
    return "" if cell is None else unicodedata.normalize("NFKC", str(cell)).strip()


def read_amount(cell: object) -> Decimal | None:
    text = as_text(cell)
    if found := _LOCALIZED.fullmatch(text):
        text = re.sub("[,. ']", "", found[1]) + "." + found[2]
    if not _PLAIN.fullmatch(text) or abs(Decimal(text)) > MAX_CREDITS:
        return None
    return Decimal(text)


def read_moment(cell: object, *, day_first: bool) -> datetime | None:
    """A time in Beijing, unless it names another zone. `day_first` is for a year at the end."""
    with suppress(ValueError, OverflowError):
        moment = _parse(as_text(cell), day_first)
        if moment.year in _YEARS:
            return moment.astimezone(BEIJING) if moment.tzinfo else moment.replace(tzinfo=BEIJING)
    return None


def _parse(text: str, day_first: bool) -> datetime:
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return _DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if not (found := _TIME.fullmatch(text)):
        return datetime.fromisoformat(text)
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    if len(found[1]) <= 2:
        year, month, day = (day, month, year) if day_first else (day, year, month)
    if half := found[7]:
        hour = hour % 12 + 12 * (half.upper() == "PM")
    return datetime(year, month, day, hour, minute, second, tzinfo=BEIJING)
