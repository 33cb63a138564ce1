"""Text for the terminal: tables that fit its width and line up with wide characters."""

import re
import shutil
import textwrap
from collections.abc import Sequence

import click

from buddyledger.internal.text import (
    Figure,
    text,
    width_of,
)

_NARROWEST = 40


Cell = str | Figure


def terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, _NARROWEST)


def say(sentence: str, indent: str = "", *, dim: bool = False, first_indent: bool = True) -> None:
    """Wrapped between words only, so that a path or a command can still be copied."""
    lines = textwrap.wrap(
        re.sub("`[^`]*`", lambda command: command[0].replace(" ", "\0"), text(sentence)),
        max(terminal_width() - (width_of(sentence) - len(sentence)), _NARROWEST),
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        break_long_words=False,
        break_on_hyphens=False,
    )
    wrapped = "\n".join(lines).replace("\0", " ")
    click.secho(wrapped if first_indent else wrapped.lstrip(), dim=dim or None)


def print_table(
    header: Sequence[str],
    rows: Sequence[Sequence[Cell]],
    *,
    names: int = 1,
    total: Sequence[Cell] | None = None,
    ruled: bool = True,
) -> bool:
    """The first `names` columns are text and the rest figures. Returns whether all are in full."""
    limit, body = terminal_width(), [header, *rows, *([total] if total else [])]
    full, short = (
        [[c if isinstance(c, str) else c[n] for c in row] for row in body] for n in (0, 1)
    )
    shortened, gap, stacked = _layout(_widths(full), _widths(short), names, limit)
    cells = [b[:shortened] + a[shortened:] for a, b in zip(full, short, strict=True)]
    widths = _widths(cells)
    shown = widths[names:] if stacked else widths
    rule = "-" * min(sum(shown) + gap * (len(shown) - 1), limit)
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
    return cells == full


def _widths(cells: list[list[str]]) -> list[int]:
    return [max(map(width_of, column)) for column in zip(*cells, strict=True)]


def _layout(full: list[int], short: list[int], names: int, limit: int) -> tuple[int, int, bool]:
    """How many columns to shorten from the left, the gap, and whether names get their own line."""
    for stacked in (False, True):
        for shortened in range(names, len(full) + 1):
            shown = (short[:shortened] + full[shortened:])[names * stacked :]
            for gap in (2, 1):
                if sum(shown) + gap * (len(shown) - 1) <= limit:
                    return shortened, gap, stacked
    return len(full), 1, True


def _folded(line: str, limit: int) -> list[str]:
    lines, used = [""], 0
    for character in line:
        if used + width_of(character) > limit:
            lines.append("")
            used = 0
        lines[-1] += character
        used += width_of(character)
    return lines
