"""Getting a report's figures the quickest way: as saved, from the sidecar, or from the store.

The first two need no DuckDB.
"""

from collections.abc import Callable
from math import inf
from typing import Protocol, TypeVar, cast

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.result_cache.results import SavedResult
from buddyledger.reports import Connection
from buddyledger.store import layout

T = TypeVar("T", bound=msgspec.Struct)
T_co = TypeVar("T_co", covariant=True)


class Asked(Protocol[T_co]):
    def answer(self, db: Connection) -> T_co: ...


def saved_or_read(
    settings: Settings,
    kind: type[T],
    asked: Asked[T],
    depends_on: object,
    expires: Callable[[T], float] = lambda found: inf,
) -> T:
    """The answer to `asked`, of the type `kind`.

    A saved answer is used if it has the same `depends_on` and unchanged inputs. With None, nothing
    is saved. `expires` gives the time, in epoch seconds, from which an answer is too old.
    """
    if depends_on is None or settings.lake:
        from buddyledger.app.cli.reading import read_lake_or_local

        return read_lake_or_local(settings, asked.answer, scan=True)
    last = SavedResult(settings, layout.LAST_REPORT, (kind.__name__, depends_on))
    if saved := last.recall():
        return msgspec.convert(saved, kind)
    found, revision = _from_sidecar(settings, kind, asked, last) or _read(settings, asked, last)
    if revision:
        last.keep(revision, msgspec.to_builtins(found), expires(found))
    return found


def _from_sidecar(
    settings: Settings, kind: type[T], asked: Asked[T], last: SavedResult
) -> tuple[T, str | None] | None:
    from buddyledger.app.writer.asking import ask_sidecar

    reply = ask_sidecar(settings, cast(msgspec.Struct, asked), last.listed)
    if not (reply and reply.answer):
        return None
    found = msgspec.json.decode(reply.answer, type=kind)
    return found, None if reply.progress.diagnostics else reply.revision


def _read(settings: Settings, asked: Asked[T], last: SavedResult) -> tuple[T, str | None]:
    from buddyledger.app.cli.reading import refresh
    from buddyledger.app.writer.reading import read_local

    revision = refresh(settings, scan=True, listing=last.listing)
    return read_local(settings, asked.answer), revision
