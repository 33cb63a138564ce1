"""How far a scan has come, and showing that on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
import msgspec

_QUIET_SECONDS = 0.5


class Progress(msgspec.Struct):
    """What a scan or an import has done so far. `done` and `total` are bytes."""

    files: int = 0
    observations: int = 0
    diagnostics: int = 0
    done: int = 0
    total: int = 0
    listing_seconds: float = 0


@contextmanager
def progress_line() -> Iterator[Callable[[Progress], None]]:
    started, width = time.monotonic(), 0

    def show(progress: Progress) -> None:
        nonlocal width
        if progress.total and sys.stderr.isatty() and time.monotonic() - started > _QUIET_SECONDS:
            share = min(progress.done / progress.total, 1)
            bar = "#" * int(share * 30)
            line = f"Reading [{bar:-<30}] {share:4.0%} of {progress.total / 1e6:,.0f} MB"
            click.echo(f"\r{line}", nl=False, err=True)
            width = len(line)

    try:
        yield show
    finally:
        if width:
            click.echo(f"\r{' ' * width}\r", nl=False, err=True)
