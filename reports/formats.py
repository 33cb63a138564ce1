"""Rows in JSON's types, and as CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from decimal import Decimal

import msgspec

from buddyledger.internal.escapes import without_escapes
from buddyledger.reports.query.rows import flatten

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def _in_utc(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds") + "Z"


def plain(value: object, write_time: Callable[[datetime], str] = _in_utc) -> object:
    """The value in JSON's types."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, (float, Decimal)):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, msgspec.Struct):
        value = flatten(value)
    if isinstance(value, dict):
        return {str(key): plain(item, write_time) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item, write_time) for item in value]
    return write_time(value) if isinstance(value, datetime) else str(value)


def table_of(
    rows: Sequence[msgspec.Struct], names_if_empty: Sequence[str]
) -> tuple[Sequence[str], Iterable[Iterable[object]]]:
    """The header and the cells of rows with all their columns."""
    names = list(flatten(rows[0])) if rows else names_if_empty
    return names, (flatten(row).values() for row in rows)


def as_csv(names: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    # Without the byte order mark, Excel takes Chinese for the local code page.
    return codecs.BOM_UTF8 + csv_lines([names, *rows])


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue().encode()


def _csv_cell(value: object) -> object:
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        is_formula = value.startswith(_FORMULA_STARTS) or value.lstrip().startswith("=")
        return without_escapes(f"'{value}" if is_formula else value)
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f") if math.isfinite(value) else None
    return json.dumps(plain(value)) if isinstance(value, dict | list) else value
