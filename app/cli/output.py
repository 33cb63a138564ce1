"""JSON and CSV, on standard output or in a file."""

import csv
import io
import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import click

from buddyledger.app.cli.escapes import without_escapes
from buddyledger.usage.errors import UserError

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


@contextmanager
def redirected(path: Path) -> Iterator[None]:
    """What is printed goes to the file. A command that fails leaves the file as it was."""
    printed = io.BytesIO()
    stream = io.TextIOWrapper(printed, "utf-8", "replace", write_through=True)
    try:
        with redirect_stdout(stream):
            yield
    except SystemExit:  # A verdict such as doctor's, after the whole output.
        _save(path, printed.getvalue())
        raise
    _save(path, printed.getvalue())


def _save(path: Path, content: bytes) -> None:
    try:
        Path(os.path.expanduser(path)).write_bytes(content)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}.") from None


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
