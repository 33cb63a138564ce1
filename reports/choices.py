"""The values that a filter can take."""

from collections.abc import Sequence

from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection, identifier

MOST_CHOICES = 1000


def filter_choices(
    db: Connection, selection: Selection, dimensions: Sequence[str]
) -> dict[str, list[str]]:
    """Each dimension's values in order. As in a filter, the empty string stands for unknown."""
    keys = ", ".join(f"{selection.key(name)} AS {identifier(name)}" for name in dimensions)
    lists = ", ".join(
        f"coalesce(list_sort(list(DISTINCT coalesce({name}, '')))[:{MOST_CHOICES}], []) AS {name}"
        for name in map(identifier, dimensions)
    )
    combinations = f"SELECT DISTINCT {keys} FROM calls WHERE {selection.where()}"
    (values,) = db.execute(f"SELECT {lists} FROM ({combinations})").fetchall()
    return dict(zip(dimensions, values, strict=True))
