"""The formats. A new source is one module and one entry here."""

from collections.abc import Callable
from typing import NamedTuple

from buddyledger.clients.codebuddy import ide, traces, transcripts
from buddyledger.localsources.files import Reading
from buddyledger.localsources.roots import Kind
from buddyledger.usage.records import Source

Names = tuple[str, ...]


class Format(NamedTuple):
    source: Source
    kinds: tuple[Kind, ...]
    folder: str  # Below the root.
    wants: Callable[[Names], bool]
    read: Callable[[Reading], None]
    enters: Callable[[Names], bool] = lambda names: True
    may_follow: Callable[[str], bool] = lambda target: True


_CLIENTS: tuple[Kind, ...] = ("codebuddy", "workbuddy")
FORMATS = {
    form.source: form
    for form in (
        Format("transcript", _CLIENTS, "projects", transcripts.wants, transcripts.read),
        Format("trace", _CLIENTS, "traces", traces.wants, traces.read),
        Format("ide", ("ide",), "", ide.wants, ide.read, ide.enters, ide.may_follow),
    )
}
