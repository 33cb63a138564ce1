"""Keeping a table's rows on one line each, by leaving out details and shortening names."""

import os
import sys
from collections.abc import Collection, Sequence
from math import inf

from buddyledger.app.cli.tables import Cell, print_table, say, terminal_width
from buddyledger.internal.i18n import _
from buddyledger.internal.text import listed, width_of

_NARROWEST_NAME = 12
_CUT = ".."


def has_width() -> bool:
    """Whether the output has a width to fit. A pipe has none, so it gets every column."""
    return sys.stdout.isatty() or "COLUMNS" in os.environ


def print_fitted(
    table: Sequence[Sequence[Cell]],
    *,
    names: int,
    has_total: bool,
    spare: Sequence[Collection[str]],
    elastic: Collection[str],
    last_spare: Sequence[Collection[str]] = (),
) -> bool:
    """The first row has the titles, in English. Returns whether every figure is there in full.

    The groups of `spare` columns go in turn, then `elastic` names lose their middle, and only if
    that is not enough the `last_spare` columns go too.
    """
    titles = [str(title) for title in table[0]]
    table = [[_(title) for title in titles], *table[1:]]
    widths = {
        at: width
        for at, column in enumerate(zip(*table, strict=True))
        if (width := max(width_of(c if isinstance(c, str) else c.short) for c in column))
    }
    present = list(widths)

    def excess(longest_name: float = inf) -> float:
        kept = (min(w, longest_name) if titles[at] in elastic else w for at, w in widths.items())
        return sum(kept) + len(widths) - 1 - terminal_width()

    for groups, longest_name in ((spare, inf), (last_spare, _NARROWEST_NAME)):
        for group in groups:
            if excess(longest_name) > 0:
                widths = {at: width for at, width in widths.items() if titles[at] not in group}
    # If cutting cannot help, the names get a line of their own, where they can be whole.
    narrowed = [at for at in widths if titles[at] in elastic and excess(_NARROWEST_NAME) <= 0]
    while narrowed and excess() > 0:
        widths[max(narrowed, key=widths.__getitem__)] -= 1
    header, *rows = (
        [cut(str(row[at]), widths[at]) if at in narrowed else row[at] for at in widths]
        for row in table
    )
    exact = print_table(
        list(map(str, header)),
        rows[: len(rows) - has_total],
        names=sum(at < names for at in widths),
        total=rows[-1] if has_total else None,
        may_stack=has_width(),
    )
    if hidden := [_(titles[at]) for at in present if at not in widths]:
        say(
            _("A wider window also shows {columns}.").format(columns=listed(hidden, "and")),
            dim=True,
        )
    return exact and not hidden


def cut(name: str, width: int) -> str:
    """Shorten a name in its middle, since names that are alike mostly differ at one end."""
    if width_of(name) <= width:
        return name
    kept = width - len(_CUT)
    while width_of(ends := name[: kept // 2] + _CUT + name[kept // 2 - kept :]) > width:
        kept -= 1
    return ends
