"""Numbers, amounts and names as text for a person to read."""

import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from buddyledger.internal.i18n import _

UNKNOWN = "-"
_SYMBOLS = {"USD": "$", "CNY": "¥"}


class Figure(NamedTuple):
    """A number as it is best shown, and shorter for when there is no room."""

    full: str
    short: str
    is_amount: bool = False  # A table shortens money and credits only after its counts.


def count(value: float | None) -> Figure:
    if value is None:
        return Figure(UNKNOWN, UNKNOWN)
    full = f"{value:,.0f}"
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if abs(value) >= size * 0.9995 and abs(value) >= 10_000:
            return Figure(full, f"{value / size:#.3g}".rstrip(".") + suffix)
    return Figure(full, full)


def amount(value: float | None, symbol: str = "") -> Figure:
    """Money or credits. A small amount keeps enough digits not to look free."""
    if value is None:
        return Figure(UNKNOWN, UNKNOWN)
    sign, size = "-" if value < 0 else "", abs(value)
    if 0 < size < 0.00005:
        return Figure(tiny := f"{sign}<{symbol}.0001", tiny)
    full = f"{size:,.4f}" if 0 < size < 0.1 and symbol else f"{size:,.2f}"
    short = count(size).short if size >= 1000 else full
    return Figure(f"{sign}{symbol}{full}", f"{sign}{symbol}{short}", is_amount=True)


def symbol_of(currency: str) -> str:
    return _SYMBOLS.get(currency, currency)


def percent(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.0%}"


def listed(names: Iterable[str], conjunction: Literal["and", "or"]) -> str:
    """The names as a phrase, such as "a, b or c"."""
    *first, last = list(names) or [""]
    phrase = _("{first} and {last}") if conjunction == "and" else _("{first} or {last}")
    return phrase.format(first=_(", ").join(first), last=last) if first else last


def joined(*sentences: str) -> str:
    """The sentences that are not empty, with a space between but none after Chinese punctuation."""
    return "".join(s if s[-1] in "。？！：" else f"{s} " for s in sentences if s).removesuffix(" ")


def text(value: object) -> str:
    """The value without control characters, since names come from files and the network."""
    if value is None:
        return UNKNOWN
    return "".join(c if c.isprintable() or c == "\u3000" else "?" for c in str(value))


def width_of(line: str) -> int:
    if line.isascii():
        return len(line)
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in line
    )


def padded(line: str, width: int) -> str:
    """`ljust` in a terminal's columns."""
    return line + " " * (width - width_of(line))
