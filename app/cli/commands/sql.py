import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

import click

from buddyledger.app.cli import options, output, reading, tables
from buddyledger.app.config.settings import Settings
from buddyledger.internal.i18n import _
from buddyledger.internal.text import text, width_of
from buddyledger.model.errors import UserError
from buddyledger.reports import Connection
from buddyledger.reports.sql import run_query, with_thread_views


@click.command("sql")
@options.with_settings()
@click.argument("query")
@options.output_format
def command(settings: Settings, query: str, form: str) -> None:
    """Run a read-only SQL query.

    The tables are calls, uncounted, diagnostics, observations, rates, tool_uses, cache_breaks,
    subscription_windows and contacts. Give - as the QUERY to read it from standard input.

    \b
    Example: buddyledger sql "SELECT model, sum(credits) FROM calls GROUP BY 1"
    """
    if query == "-":
        try:
            query = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UserError(_("The query is not UTF-8. Save it with that encoding.")) from None
    query.encode()  # An argument in another encoding is refused before DuckDB sees it.

    def run(db: Connection) -> tuple[list[str], list[tuple[object, ...]]]:
        with _ended_by_ctrl_c():
            return run_query(with_thread_views(db), query)

    names, rows = reading.read_lake_or_local(settings, run, scan=False)
    # An object cannot hold a name twice.
    for index in range(len(names)):
        while names[index] in names[:index]:
            names[index] += f"_{index + 1}"
    if form == "json":
        output.print_json([dict(zip(names, row, strict=True)) for row in rows])
    elif form == "csv":
        output.print_csv(names, rows)
    else:
        _print(list(map(text, names)), rows)


@contextmanager
def _ended_by_ctrl_c() -> Iterator[None]:
    """DuckDB may run a long query without letting Python see a signal, so the system must act."""
    before = signal.getsignal(signal.SIGINT)
    if before is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _print(names: list[str], rows: list[tuple[object, ...]]) -> None:
    cells = [["NULL" if v is None else text(v) for v in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(names, *cells, strict=True)]
    if sum(widths) + len(widths) - 1 <= tables.terminal_width() or not rows:
        figures = [
            any(isinstance(v, int | float | Decimal) for v in c) for c in zip(*rows, strict=True)
        ]
        tables.print_table(names, cells, names=[*figures, True].index(True) if rows else len(names))
        return
    width = max(map(len, names))
    for row in cells:
        click.echo(
            "".join(f"{name:<{width}}  {cell}\n" for name, cell in zip(names, row, strict=True))
        )
