"""Rows in JSON's types, and as CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal

from buddyledger.internal.escapes import without_escapes

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def plain(value: object) -> object:
    """The value in JSON's types."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Decimal | float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds") + "Z"
    return value if value is None or isinstance(value, str | int) else str(value)


def as_csv(names: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_csv_cell(value) for value in row] for row in (names, *rows))
    # Without the byte order mark, Excel takes Chinese for the local code page.
    return text.getvalue().encode("utf-8-sig")


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        is_formula = value.startswith(_FORMULA_STARTS) or value.lstrip().startswith("=")
        return without_escapes(f"'{value}" if is_formula else value)
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f") if math.isfinite(value) else None
    return json.dumps(plain(value)) if isinstance(value, dict | list) else value
