"""Keeping a table's rows on one line each, by leaving out details and shortening names."""

from collections.abc import Collection, Sequence

from buddyledger.app.cli.tables import Cell, print_table, say, terminal_width
from buddyledger.internal.text import listed, width_of

_NARROWEST_NAME = 12
_CUT = ".."


def print_fitted(
    table: Sequence[Sequence[Cell]],
    *,
    names: int,
    has_total: bool,
    spare: Sequence[Collection[str]],
    elastic: Collection[str],
) -> bool:
    """The first row has the titles. Returns whether every figure is there in full.

    The groups of `spare` columns go in turn, and then `elastic` names lose their middle.
    """
    titles = [str(title) for title in table[0]]
    widths = {
        at: width
        for at, column in enumerate(zip(*table, strict=True))
        if (width := max(width_of(c if isinstance(c, str) else c.short) for c in column))
    }
    present = list(widths)

    def excess() -> int:
        return sum(widths.values()) + len(widths) - 1 - terminal_width()

    for group in spare:
        if excess() > 0:
            widths = {at: width for at, width in widths.items() if titles[at] not in group}
    narrowed = [at for at in widths if titles[at] in elastic]
    while excess() > 0 and any(widths[at] > _NARROWEST_NAME for at in narrowed):
        widths[max(narrowed, key=widths.__getitem__)] -= 1
    if excess() > 0:  # The names get a line of their own, where they can be whole.
        narrowed = []
    header, *rows = (
        [_cut(str(row[at]), widths[at]) if at in narrowed else row[at] for at in widths]
        for row in table
    )
    exact = print_table(
        list(map(str, header)),
        rows[: len(rows) - has_total],
        names=sum(at < names for at in widths),
        total=rows[-1] if has_total else None,
    )
    if hidden := [titles[at] for at in present if at not in widths]:
        say(f"A wider window also shows {listed(hidden, 'and')}.", dim=True)
    return exact and not hidden


def _cut(name: str, width: int) -> str:
    """Names that are alike mostly differ at one end."""
    if width_of(name) <= width:
        return name
    kept = width - len(_CUT)
    while width_of(cut := name[: kept // 2] + _CUT + name[kept // 2 - kept :]) > width:
        kept -= 1
    return cut
