"""Sorting by a column that the user names."""

from collections.abc import Collection, Mapping

from buddyledger.model.errors import UserError
from buddyledger.store.engine import identifier

# The tables' headings, and the figures that are another one times a rate.
_OTHER_NAMES = {
    "tokens": "total_tokens",
    "hit": "cache_hit_rate",
    "saved": "saved_points",
    **dict.fromkeys(("time", "start", "local_time"), "started_at"),
    **dict.fromkeys(("cost", "cost_usd", "money", "points"), "cost_points"),
    **dict.fromkeys(("credits_cost", "bill"), "credits"),
}


def sort_term(
    name: str,
    reverse: bool,
    keys: Mapping[str, str],
    columns: Collection[str],
    derived: Mapping[str, str],
) -> str:
    """SQL for ORDER BY. `keys` come in order, the rest largest first, and unknown values last."""
    known = {column: identifier(column) for column in columns} | dict(derived) | dict(keys)
    typed = name.lower().replace("-", "_")
    for meant in (name, typed, _OTHER_NAMES.get(typed), f"{typed}_tokens"):
        if meant in known:
            return f"{known[meant]} {'ASC' if (meant in keys) != reverse else 'DESC'} NULLS LAST"
    raise UserError(f"These rows have no {name!r}. Sort by: {', '.join(known)}.")
