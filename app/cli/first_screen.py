"""The overview on one screen: days, clients and models in one table with bars, and then limits."""

import shutil
from collections.abc import Iterator
from datetime import date, datetime
from typing import NamedTuple

import click

from buddyledger.app.cli.first_limits import limit_lines
from buddyledger.app.cli.fitting import cut
from buddyledger.app.cli.report_notes import product_title
from buddyledger.app.cli.report_tables import AMOUNT_TITLES, Columns, as_amount
from buddyledger.app.cli.tables import heading, terminal_width
from buddyledger.app.cli.wrapping import wrap
from buddyledger.internal.i18n import N_, _, ngettext
from buddyledger.internal.text import amount, count, joined, padded, percent, text, width_of
from buddyledger.reports.overview import RECENT_DAYS, Overview
from buddyledger.reports.payment import Payment, payment
from buddyledger.reports.query.grouping import Totals
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.usage import Usage

_WEEKDAYS = (N_("Mon"), N_("Tue"), N_("Wed"), N_("Thu"), N_("Fri"), N_("Sat"), N_("Sun"))
_UNIT_TITLES = {"tokens": N_("by tokens"), "credits": N_("by credits"), "money": N_("by cost")}
_FEWEST_DAYS, _WEEK, _TALL = 3, 7, 32
_LONGEST_NAME, _SHORTEST_NAME = 24, 12
_LONGEST_BAR, _SHORTEST_BAR = 40, 12
_SHARE_WIDTH = len(" 100%")
# A gap in a total is worth a note here from this share of the calls.
_NOTABLE = 0.02


class _Row(NamedTuple):
    name: str
    usage: Usage | None
    bar: float | None = None  # As a share of the longest.
    share: str = ""
    bold: bool = False


def print_first_screen(found: Overview, preferences: Preferences, now: datetime) -> None:
    """Fit the overview to the window. The days get the lines left, less one for the prompt."""
    width, height = terminal_width(), shutil.get_terminal_size().lines
    paid, most = payment(found.footnotes, preferences), 3 if height < _TALL else 5
    totals = [_Row(_("All time"), found.everything, bold=True)]
    if found.is_recent:
        totals.insert(0, _Row(_("{n} days").format(n=RECENT_DAYS), found.days.total, bold=True))
    leaders = [
        *_leaders(_("Clients"), found.products, found, most),
        *_leaders(_("Models"), found.models, found, most),
    ]
    ending = [
        *limit_lines(found, preferences, now, most + 1),
        *(
            click.style(line, dim=True)
            for line in wrap(joined(*_notes(found, paid)), width)
            if line
        ),
        *(click.style(line, dim=True) for line in wrap(_more(), width)),
    ]
    room = height - 1 - (1 + len(totals) + len(leaders) + len(ending))
    room -= room > _WEEK  # A prompt may have two lines.
    rows = [*_days(found, max(room, _FEWEST_DAYS)), *totals, *leaders]
    click.echo("\n".join([*_table(rows, found.unit, paid, preferences), *ending]))


def _size(row: Usage | None, unit: str) -> float:
    return max(getattr(row, UNITS[unit], None) or 0, 0)


def _days(found: Overview, most: int) -> list[_Row]:
    """The latest days that have calls, and today in any case."""
    days: dict[str, Usage | None] = {str(r.dimensions["day"]): r for r in found.days.rows}
    days.setdefault(found.today, None)
    shown = sorted(days)[-most:]
    largest = max(_size(days[day], found.unit) for day in shown) or 1

    def name(day: str) -> str:
        if day == found.today:
            return _("Today")
        return (
            f"{day[5:]} {_(_WEEKDAYS[date.fromisoformat(day).weekday()])}"
            if found.is_recent
            else day
        )

    return [
        _Row(name(day), days[day], _size(days[day], found.unit) / largest, bold=day == found.today)
        for day in shown
    ]


def _leaders(title: str, totals: Totals[Usage], found: Overview, most: int) -> list[_Row | str]:
    if found.is_recent:
        title = _("{title}, {n} days").format(title=title, n=RECENT_DAYS)
    rows: list[_Row | str] = [heading(title, min(len(totals.rows), most), totals.groups)]
    for row in totals.rows[:most]:
        ((dimension, value),) = row.dimensions.items()
        name = product_title(value) if dimension == "product" else text(value)
        size = _size(row, found.unit)
        share = size / _size(totals.total, found.unit) if size else 0
        rows.append(_Row(name, row, share, percent(share) if size else ""))
    return rows


def _table(
    lines: list[_Row | str], unit: str, paid: Payment, preferences: Preferences
) -> Iterator[str]:
    """A narrow window keeps the bars, and gives up the columns that say least."""
    rows = [row for row in lines if isinstance(row, _Row)]
    columns: Columns[Usage] = {
        "Calls": lambda row: count(row.calls).short,
        "Tokens": lambda row: count(row.total_tokens).short,
        "Hit": lambda row: percent(row.cache_hit_rate),
    }
    cells = {
        title: [str(cell(row.usage)) if row.usage else "" for row in rows]
        for title, cell in columns.items()
    }
    for name in paid.amounts:
        figures = (row.usage and as_amount(row.usage, name, preferences) for row in rows)
        cells[AMOUNT_TITLES[name]] = [figure.full if figure else "" for figure in figures]
    widths = {title: max(map(width_of, [_(title), *cells[title]])) + 2 for title in cells}
    name_width = min(max(width_of(row.name) for row in rows), _LONGEST_NAME)

    def room() -> int:
        return terminal_width() - name_width - sum(widths.values()) - 2 - _SHARE_WIDTH

    for title in ("Hit", "Calls"):
        if room() < _SHORTEST_BAR:
            del widths[title]
    if room() < _SHORTEST_BAR:
        name_width = min(max(name_width + room() - _SHORTEST_BAR // 2, _SHORTEST_NAME), name_width)
    while len(widths) > 1 and room() + 2 + _SHARE_WIDTH < 0:
        widths.popitem()
    bar_width = min(room(), _LONGEST_BAR)

    def line(name: str, figures: dict[str, str]) -> str:
        right = (" " * (widths[t] - width_of(figures[t])) + figures[t] for t in widths)
        return padded(cut(name, name_width), name_width) + "".join(right)

    unit_title = _(_UNIT_TITLES[unit])
    header = click.style(line(_("Day"), {title: _(title) for title in widths}), bold=True)
    yield header + click.style(f"  {unit_title}", dim=True) * (bar_width >= width_of(unit_title))
    figures_of = iter(zip(*cells.values(), strict=True))
    for row in lines:
        if isinstance(row, str):
            yield row
            continue
        shown = line(row.name, dict(zip(cells, next(figures_of), strict=True)))
        if row.usage is None:
            shown = f"{padded(row.name, name_width)}  {_('no calls yet')}"
        shown = click.style(shown, bold=row.bold or None)
        if row.bar and bar_width > 0:
            halves = max(round(row.bar * bar_width * 2), 1)
            bar = click.style("█" * (halves // 2) + "▌" * (halves % 2), fg="cyan")
            shown += f"  {bar} {row.share}".rstrip()
        yield shown


def _notes(found: Overview, paid: Payment) -> Iterator[str]:
    """Only what could change a decision. A report has every note."""
    total, credits = found.days.total, found.footnotes.credits

    def is_notable(calls: int) -> bool:
        return calls > _NOTABLE * total.calls

    if paid.estimate in paid.amounts:
        is_cost = paid.estimate == "cost"
        yield _("Cost is at list prices, and no bill.") if is_cost else _("List price is no bill.")
        if is_notable(n := total.calls_without_price):
            yield ngettext("{n:,} call has no price.", "{n:,} calls have no price.", n).format(n=n)
    if is_notable(n := credits.unreported_calls):
        if credits.estimated:
            sentence = ngettext(
                "Credits lack {n:,} call, estimated at {more}.",
                "Credits lack {n:,} calls, estimated at {more}.",
                n,
            )
        else:
            sentence = ngettext("Credits lack {n:,} call.", "Credits lack {n:,} calls.", n)
        yield sentence.format(n=n, more=amount(credits.estimated).full)
    if is_notable(n := total.calls_without_counts):
        yield ngettext("{n:,} call has no counts.", "{n:,} calls have no counts.", n).format(n=n)
    if n := found.skipped_records:
        yield ngettext(
            "{n:,} record was skipped: see `doctor`.",
            "{n:,} records were skipped: see `doctor`.",
            n,
        ).format(n=n)


def _more() -> str:
    return _("More: buddyledger report (all notes), sessions, models, why, limits, help")
