"""Filters as a person types them, turned into the exact names that a `Selection` takes.

A name that exists means only itself. Any other is matched without regard to case, with `*` for any
text, and an id may be given by its start.
"""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec.structs import replace

from buddyledger.model.errors import UserError
from buddyledger.reports.query.ids import SHORTEST_TAKEN
from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection

_IDS = ("session", "turn")
_SUGGESTIONS = 3


class Matched(NamedTuple):
    selection: Selection
    misses: list[str]  # A sentence for each value that no call has, with the nearest names.


def match_filters(db: Connection, typed: Selection) -> Matched:
    """Names are looked up in the whole ledger, so a filter means the same in every range."""
    filters, misses = {}, []
    for dimension, values in typed.filters.items():
        names = _names(db, Selection(typed.preferences), dimension)
        exact: list[str] = []
        for value in values:
            found = _matches(dimension, value, names) if value else [value]
            if not found:
                misses.append(_miss(dimension, value, names))
            exact += found or [value]
        filters[dimension] = list(dict.fromkeys(exact))
    return Matched(replace(typed, filters=filters), misses)


def _names(db: Connection, everything: Selection, dimension: str) -> list[str]:
    shown = everything.shown(dimension, everything.key(dimension))
    query = " UNION ".join(f"SELECT DISTINCT {shown} FROM {t}" for t in ("calls", "uncounted"))
    return sorted(name for (name,) in db.execute(query).fetchall() if name)


def _spellings(dimension: str, name: str) -> list[str]:
    """A project also goes by its name without the folders that tell it from another."""
    parts = name.split("/") if dimension == "project" else [name]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _matches(dimension: str, value: str, names: Sequence[str]) -> list[str]:
    def having(test: Callable[[str], bool]) -> list[str]:
        return [name for name in names if any(map(test, _spellings(dimension, name)))]

    if having(value.__eq__):
        return [value]
    folded = value.casefold()
    pattern = folded.replace("[", "[[]").replace("?", "[?]")
    found = having(lambda name: fnmatchcase(name.casefold(), pattern))
    if found or dimension not in _IDS or len(value) < SHORTEST_TAKEN:
        return found
    found = having(lambda name: name.casefold().startswith(folded))
    if found[1:]:
        raise UserError(
            f"{len(found)} {dimension}s start with {value!r}, such as {found[0]} and {found[1]}. "
            f"Give more of the id, or {value + '*'!r} for them all."
        )
    return found


def _miss(dimension: str, value: str, names: Sequence[str]) -> str:
    core = value.casefold().replace("*", "")
    # An id is typed by its start.
    cut = len(core) if dimension in _IDS else None
    by_spelling = {_spellings(dimension, name)[-1].casefold()[:cut]: name for name in names}
    nearest = [name for name in names if core in name.casefold()]
    nearest += [by_spelling[near] for near in get_close_matches(core, by_spelling, _SUGGESTIONS)]
    sentence = f"No {dimension} matches {value!r}."
    if nearest:
        return f"{sentence} Did you mean {' or '.join([*dict.fromkeys(nearest)][:_SUGGESTIONS])}?"
    if names and dimension not in _IDS:
        return f"{sentence} There {'are' if names[1:] else 'is'}: {_some(names)}."
    return sentence


def _some(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
