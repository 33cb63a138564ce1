"""Reading a report, or reusing its saved result while nothing has changed, without DuckDB."""

from collections.abc import Callable
from math import inf
from typing import TypeVar

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.result_cache.results import SavedResult
from buddyledger.reports import Connection
from buddyledger.store import layout

T = TypeVar("T", bound=msgspec.Struct)


def saved_or_read(
    settings: Settings,
    kind: type[T],
    question: object,
    query: Callable[[Connection], T],
    expires: Callable[[T], float] = lambda found: inf,
) -> T:
    """`question` is all that the query depends on besides the settings. None saves nothing."""
    last = None
    if question is not None and not settings.lake:
        last = SavedResult(settings, layout.LAST_REPORT, (kind.__name__, question))
        if saved := last.recall():
            return msgspec.convert(saved, kind)
    from buddyledger.app.cli import reading
    from buddyledger.app.writer.reading import read_local

    if last is None:
        return reading.read_lake_or_local(settings, query, scan=True)
    revision = reading.refresh(settings, scan=True, listing=last.listing)
    found = read_local(settings, query)
    if revision:
        last.keep(revision, msgspec.to_builtins(found), expires(found))
    return found
