"""A scan's progress on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from buddyledger.internal.i18n import _
from buddyledger.internal.text import width_of
from buddyledger.pipeline.progress import Progress

_QUIET_SECONDS = 0.5


@contextmanager
def progress_line() -> Iterator[Callable[[Progress], None]]:
    started, width = time.monotonic(), 0
    # Worded now, because the writer calls `show` while it works in English.
    template = _("Reading [{bar:-<30}] {share:4.0%} of {size:,.0f} MB")

    def show(progress: Progress) -> None:
        nonlocal width
        if progress.total and sys.stderr.isatty() and time.monotonic() - started > _QUIET_SECONDS:
            share = min(progress.done / progress.total, 1)
            bar = "#" * int(share * 30)
            line = template.format(bar=bar, share=share, size=progress.total / 1e6)
            click.echo(f"\r{line}", nl=False, err=True)
            width = width_of(line)

    try:
        yield show
    finally:
        if width:
            click.echo(f"\r{' ' * width}\r", nl=False, err=True)
