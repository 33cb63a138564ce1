"""Text for the terminal: tables that fit its width and line up with wide characters."""

import shutil
from collections.abc import Sequence

import click

from buddyledger.app.cli.wrapping import wrap
from buddyledger.internal.i18n import _
from buddyledger.internal.text import Figure, text, width_of

_NARROWEST = 40


Cell = str | Figure


def terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, _NARROWEST)


def say(sentence: str, indent: str = "", *, dim: bool = False, first_indent: bool = True) -> None:
    wrapped = "\n".join(wrap(text(sentence), terminal_width(), indent))
    click.secho(wrapped if first_indent else wrapped.lstrip(), dim=dim or None)


def heading(title: str, shown: int, total: int) -> str:
    """A line that opens a section, which may show only some of its rows."""
    if shown < total:
        title = _("{title} ({shown} of {total:,})").format(title=title, shown=shown, total=total)
    rule = "-" * (min(terminal_width(), 100) - width_of(title) - 2)
    return f"{click.style(title, bold=True)} {click.style(rule, dim=True)}"


def print_table(
    header: Sequence[str],
    rows: Sequence[Sequence[Cell]],
    *,
    names: int = 1,
    total: Sequence[Cell] | None = None,
    ruled: bool = True,
    may_stack: bool = True,
) -> bool:
    """The first `names` columns are text and the rest figures. Returns whether all are in full.

    Rows that cannot fit put their names on a line of their own, or without `may_stack` run over.
    """
    limit, body = terminal_width(), [header, *rows, *([total] if total else [])]
    forms = [[[_form(cell, level) for cell in row] for row in body] for level in range(3)]
    cells, gap, stacked = _layout(forms, names, limit, may_stack)
    widths = _widths(cells)
    shown = widths[names:] if stacked else widths
    rule = "-" * (sum(shown) + gap * (len(shown) - 1))
    rule = rule[:limit] if may_stack else rule
    lines = []
    for number, row in enumerate(cells):
        padded = [
            c + " " * (w - width_of(c)) if index < names else " " * (w - width_of(c)) + c
            for index, (c, w) in enumerate(zip(row, widths, strict=True))
        ]
        parts = [(" " * gap).join(padded[names:] if stacked else padded).rstrip()]
        if stacked:
            parts[:0] = _folded("  ".join(filter(None, row[:names])), limit)
        is_total = total is not None and number == len(cells) - 1
        if is_total:
            lines.append(click.style(rule, dim=True))
        lines += [click.style(p, bold=True) if is_total or not number else p for p in parts if p]
        if ruled and not number:
            lines.append(click.style(rule, dim=True))
    click.echo("\n".join(lines))
    return cells == forms[0]


def _widths(cells: list[list[str]]) -> list[int]:
    return [max(map(width_of, column)) for column in zip(*cells, strict=True)]


def _form(cell: Cell, level: int) -> str:
    """Level 1 shortens every count, and level 2 the amounts too. A mix would be hard to read."""
    if isinstance(cell, str):
        return cell
    return cell.short if level > cell.is_amount else cell.full


def _layout(
    forms: list[list[list[str]]], names: int, limit: int, may_stack: bool
) -> tuple[list[list[str]], int, bool]:
    """The fullest form that fits, the gap between columns, and whether names get their own line."""
    for stacked in (False, True)[: 1 + may_stack]:
        for cells in forms:
            shown = _widths(cells)[names * stacked :]
            for gap in (2, 1):
                if sum(shown) + gap * (len(shown) - 1) <= limit:
                    return cells, gap, stacked
    return (forms[-1], 1, True) if may_stack else (forms[0], 2, False)


def _folded(line: str, limit: int) -> list[str]:
    lines, used = [""], 0
    for character in line:
        if used + width_of(character) > limit:
            lines.append("")
            used = 0
        lines[-1] += character
        used += width_of(character)
    return lines
