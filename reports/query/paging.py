"""Which rows of a report are wanted, and sorting by a column that the user names."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.store.engine import identifier

# The tables' headings, and the figures that are another one times a rate.
_OTHER_NAMES = {
    "tokens": "total_tokens",
    "hit": "cache_hit_rate",
    "saved": "saved_points",
    **dict.fromkeys(("time", "start", "local_time"), "started_at"),
    **dict.fromkeys(("cost", "cost_usd", "money", "points", "list_price"), "cost_points"),
    **dict.fromkeys(("credits_cost", "bill"), "credits"),
}


class Page(NamedTuple):
    """Which rows are wanted, and in what order."""

    limit: int | None = None
    offset: int = 0
    sort: str | None = None  # A measure, which comes largest first, or one of the groups' keys.
    reverse: bool = False  # Of `sort`.
    notable: bool = False  # Without `sort`, prefer the latest periods and the largest groups.

    def sql(self) -> str:
        limit = "" if self.limit is None else f"LIMIT {int(self.limit)} "
        return f"{limit}OFFSET {int(self.offset)}"


EVERYTHING = Page()


def sort_term(
    name: str,
    reverse: bool,
    keys: Mapping[str, str],
    columns: Collection[str],
    derived: Mapping[str, str | None],
) -> str:
    """SQL for ORDER BY. `keys` come in order, the rest largest first, and unknown values last."""
    known = {column: identifier(column) for column in columns} | dict(derived) | dict(keys)
    typed = name.lower().replace("-", "_")
    for meant in (name, typed, _OTHER_NAMES.get(typed), f"{typed}_tokens"):
        if meant in known:
            return f"{known[meant]} {'ASC' if (meant in keys) != reverse else 'DESC'} NULLS LAST"
    raise UserError(
        _("These rows have no {name!r}. Sort by: {known}.").format(
            name=name, known=", ".join(known)
        )
    )
