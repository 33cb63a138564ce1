"""JSON and CSV, on standard output or in a file."""

import io
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import click

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.reports.formats import as_csv, plain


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
        raise UserError(
            _("{path} cannot be written: {cause}.").format(path=path, cause=error.strerror)
        ) from None


def print_json(value: object) -> None:
    # ASCII, which survives every Windows code page in a pipe.
    click.echo(json.dumps(plain(value), indent=2))


def print_csv(names: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    click.echo(as_csv(names, rows), nl=False)
