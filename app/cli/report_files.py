"""A report as JSON or CSV. Single calls go out a few at a time, since there may be millions."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import click

from buddyledger.app.cli import options, output
from buddyledger.app.config.settings import Settings
from buddyledger.reports import Connection
from buddyledger.reports.budgets.states import allowance_among
from buddyledger.reports.calls import Call, call_batches
from buddyledger.reports.formats import as_csv, csv_lines
from buddyledger.reports.query.matching import match_filters
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.report import Report, ReportQuestion, Request
from buddyledger.reports.unit_columns import full_table, unit_table

JSON_VERSION = 1
_Batches = Iterable[Sequence[Any]]


def print_totals(request: Request, found: Report, form: str, *, as_unit: bool) -> None:
    """`as_unit` limits a CSV to the columns of the request's unit."""
    for piece in _pieces(request, found, [found.table.rows], form, as_unit):
        click.echo(piece, nl=False)


def print_calls(settings: Settings, request: Request, form: str, *, as_unit: bool) -> None:
    """Print single calls. They are spooled first, so that a failing query prints nothing."""
    from buddyledger.app.cli.reading import read_lake_or_local

    with output.spool() as written:

        def write(db: Connection) -> Report:
            written.seek(0)  # `write` runs again after damaged files have been repaired.
            written.truncate()
            found = ReportQuestion(request._replace(page=Page(0)), datetime.now(UTC)).answer(db)
            selection, _ = match_filters(db, request.selection)
            batches = call_batches(db, selection, request.page, newest=True)
            for piece in _pieces(request, found, batches, form, as_unit):
                written.write(piece)
            return found

        options.print_misses(read_lake_or_local(settings, write, scan=True).misses)
        output.print_spooled(written)


def _pieces(
    request: Request, found: Report, batches: _Batches, form: str, as_unit: bool
) -> Iterator[bytes]:
    if form == "json":
        return output.json_in_pieces(batches, lambda rows: _without_rows(request, found, rows))
    return _csv_in_pieces(request, found, batches, as_unit)


def _csv_in_pieces(
    request: Request, found: Report, batches: _Batches, as_unit: bool
) -> Iterator[bytes]:
    by, preferences = request.by, request.selection.preferences
    header_if_empty = [*by, *flatten(found.table.total)]
    if request.per_call:
        header_if_empty = list(Call.__struct_fields__)
        at = header_if_empty.index("dimensions")
        header_if_empty[at : at + 1] = preferences.attributes

    def table(rows: Sequence[Any]) -> tuple[Sequence[str], Iterable[Iterable[object]]]:
        if as_unit and not request.speed:
            return unit_table(rows, by, request.unit, preferences, per_call=request.per_call)
        return full_table(rows, header_if_empty, preferences)

    batches = iter(batches)
    yield as_csv(*table(next(batches, [])))
    for rows in batches:
        yield csv_lines(table(rows)[1])


def _without_rows(request: Request, found: Report, rows: int) -> dict[str, object]:
    selection, preferences = request.selection, request.selection.preferences
    since, until = (t and t.replace(tzinfo=None) for t in (selection.since, selection.until))
    return {
        "version": JSON_VERSION,
        "by": request.by,
        "since": since,
        "until": until,
        "timezone": preferences.timezone,
        "currency": preferences.currency,
        "credits_currency": preferences.credits_currency,
        "rows": [],
        "total": found.table.total,
        "groups": max(found.table.groups, rows),
        **flatten(found.footnotes),
        "left_out": found.left_out,
        "allowance": allowance_among(found.budgets),
        "budgets": found.budgets,
        "skipped_records": found.skipped_records,
    }
