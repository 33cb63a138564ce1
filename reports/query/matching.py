"""Filters as a person types them, turned into the exact names that a `Selection` takes.

A name that exists means only itself. Any other is matched without regard to case, with `*` for any
text. An id may be given by its start, and a product by its title.
"""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from buddyledger.internal.i18n import _
from buddyledger.internal.text import listed
from buddyledger.model.errors import UserError
from buddyledger.reports.query.ids import SHORTEST_TAKEN
from buddyledger.reports.query.selection import Selection
from buddyledger.store.engine import Connection

_IDS = ("session", "turn")
_SUGGESTIONS = 3
_LISTED = 6


class Miss(msgspec.Struct):
    """A filter's value that selects no call."""

    dimension: str
    value: str
    nearest: list[str]  # Names that may have been meant.
    existing: list[str]  # The first few names that the dimension has, unless they are ids.
    names: int  # How many it has. Of an ambiguous id, how many ids have that start.
    is_ambiguous: bool = False  # It is the start of several ids.


class Matched(NamedTuple):
    selection: Selection
    misses: list[Miss]


class AmbiguousId(UserError):
    def __init__(self, miss: Miss) -> None:
        examples, pattern = listed(miss.nearest, "and"), f"{miss.value}*"
        super().__init__(
            _(
                "{names} {dimension}s start with {value!r}, such as {examples}. Give more of "
                "the id, or {pattern!r} for them all."
            ).format(
                names=miss.names,
                dimension=miss.dimension,
                value=miss.value,
                examples=examples,
                pattern=pattern,
            )
        )
        self.miss = miss


def match_filters(db: Connection, typed: Selection, *, strictly: bool = False) -> Matched:
    """Names are looked up in the whole ledger, so a filter means the same in every range.

    With `strictly`, a value without `*` means only the whole name as it is written. That is for
    deleting: once a name's calls are gone, a looser match would move on to another name's.
    """
    filters, misses = {}, []
    for dimension, values in typed.filters.items():
        names = _names(db, Selection(typed.preferences), dimension)
        exact: list[str] = []
        for value in values:
            if not value or value in names:
                found = [value]
            elif strictly and "*" not in value:
                found = []
            else:
                value = _product_named(value, typed) if dimension == "product" else value
                found = _matches(dimension, value, names)
            if not found:
                misses.append(_miss(dimension, value, names))
            exact += found or [value]
        filters[dimension] = list(dict.fromkeys(exact))
    return Matched(replace(typed, filters=filters, whole_names=strictly), misses)


def _product_named(value: str, typed: Selection) -> str:
    titles = typed.preferences.product_titles.items()
    return next((name for name, title in titles if title.casefold() == value.casefold()), value)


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
        raise AmbiguousId(Miss(dimension, value, found[:2], [], len(found), is_ambiguous=True))
    return found


def _miss(dimension: str, value: str, names: Sequence[str]) -> Miss:
    from difflib import get_close_matches  # Here, because every command imports this module.

    core = value.casefold().replace("*", "")
    # An id is typed by its start.
    cut = len(core) if dimension in _IDS else None
    by_spelling = {_spellings(dimension, name)[-1].casefold()[:cut]: name for name in names}
    nearest = [name for name in names if core in name.casefold()]
    nearest += [by_spelling[near] for near in get_close_matches(core, by_spelling, _SUGGESTIONS)]
    existing = [] if dimension in _IDS else list(names[:_LISTED])
    return Miss(dimension, value, [*dict.fromkeys(nearest)][:_SUGGESTIONS], existing, len(names))
