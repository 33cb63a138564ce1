"""JSON and CSV, on standard output or in a file."""

import io
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import IO

import click
import msgspec

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.reports.formats import as_csv, plain

_ROWS = b'\n  "rows": ['
_END_OF_ROWS = b"\n  ]\n}"


@contextmanager
def redirected(path: Path) -> Iterator[None]:
    """What is printed goes to the file. A command that fails leaves the file as it was."""
    with spool() as printed:
        stream = io.TextIOWrapper(printed, "utf-8", "replace", write_through=True)
        try:
            with redirect_stdout(stream):
                yield
        except SystemExit:  # A verdict such as doctor's, after the whole output.
            _save(path, printed)
            raise
        _save(path, printed)


def spool() -> "tempfile.SpooledTemporaryFile[bytes]":
    """Holds output until it is known to be whole: in memory, or in a nameless file if long."""
    return tempfile.SpooledTemporaryFile(2**23)


def _save(path: Path, content: IO[bytes]) -> None:
    content.seek(0)
    try:
        with open(os.path.expanduser(path), "wb") as file:
            shutil.copyfileobj(content, file)
    except OSError as error:
        raise UserError(
            _("{path} cannot be written: {cause}.").format(path=path, cause=error.strerror)
        ) from None


def print_spooled(content: IO[bytes]) -> None:
    content.seek(0)
    while piece := content.read(2**20):
        click.echo(piece, nl=False)


def print_json(value: object) -> None:
    click.echo(_as_json(value))


def _as_json(value: object) -> bytes:
    # ASCII, which survives every Windows code page in a pipe. `json` itself indents slowly.
    return msgspec.json.format(json.dumps(plain(value)).encode())


def json_in_pieces(
    batches: Iterable[Sequence[object]], whole: Callable[[int], dict[str, object]]
) -> Iterator[bytes]:
    """The JSON of an object whose `rows` come in batches, so that they need not fit in memory.

    `whole` takes the number of rows, and returns the object with an empty `rows`.
    """
    yield b"".join(_as_json(whole(0)).partition(_ROWS)[:2])
    count = 0
    for rows in filter(None, batches):
        listed = _as_json({"rows": rows}).partition(_ROWS)[2].removesuffix(_END_OF_ROWS)
        yield b"," + listed if count else listed
        count += len(rows)
    yield (b"\n  " if count else b"") + _as_json(whole(count)).partition(_ROWS)[2] + b"\n"


def print_csv(names: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    click.echo(as_csv(names, rows), nl=False)
