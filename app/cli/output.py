"""JSON and CSV on standard output."""

import csv
import io
import json
import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal

import click

from buddyledger.app.cli.escapes import without_escapes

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


def print_json(value: object) -> None:
    # ASCII, which survives every Windows code page in a pipe.
    click.echo(json.dumps(plain(value), indent=2))


def print_csv(names: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([_csv_cell(value) for value in row] for row in (names, *rows))
    # Without the byte order mark, Excel takes Chinese for the local code page.
    click.echo(text.getvalue().encode("utf-8-sig"), nl=False)


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        is_formula = value.startswith(_FORMULA_STARTS) or value.lstrip().startswith("=")
        return without_escapes(f"'{value}" if is_formula else value)
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f") if math.isfinite(value) else None
    return json.dumps(plain(value)) if isinstance(value, dict | list) else value
