"""A scan's progress on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from buddyledger.pipeline.progress import Progress

_QUIET_SECONDS = 0.5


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
