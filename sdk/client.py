"""What a client declares. Settings, the scan, the receiver and `doctor` know a client by this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from buddyledger.model.errors import InvalidRecord
from buddyledger.model.records import Observation, Source
from buddyledger.model.signals import LogRecord, Span
from buddyledger.model.windows import WindowReading
from buddyledger.sdk.setup import SettingsFile

Names = tuple[str, ...]  # A path below a format's folder, one name a level.
Environment = Mapping[str, str]
Variables = Mapping[str, str | None]  # None removes one.


class Product(NamedTuple):
    name: str  # As in `calls.product`.
    title: str
    credits: bool = False  # Whether it bills in credits.
    # Whether its calls go to a hub unasked. Others may be in private use on the same machine.
    forwarded: bool = False


class Unread(NamedTuple):
    """A folder below a root whose layout no format knows."""

    path: str
    holds_usage: bool  # Whether its files look as if they held usage.


class RootKind(NamedTuple):
    """A kind of folder that a client keeps. The setting `<name>_roots` adds more of them."""

    name: str
    product: str
    help: str  # For that setting.
    holds: str  # Completes "Set <name>_roots to ...".
    usual: Callable[[Environment, Path], list[Path]]  # Given the variables and the home.
    moved_by: str | None = None  # A variable that names the one folder to use instead.
    variables: tuple[str, ...] = ()  # The folders' variables that `usual` reads.
    check: Callable[[str], None] | None = None  # Raises UserError for a folder that cannot be one.
    survey: Callable[[str], Iterable[Unread]] | None = None  # For `doctor`, given a root's path.


class Root(msgspec.Struct, frozen=True):
    """A folder that belongs to one product. `chosen` roots were named by the user."""

    kind: str
    product: str
    path: str
    chosen: bool = False


class Reading(Protocol):
    """One pass over one file, as its reader sees it."""

    path: str
    root: Root
    names: Names
    context: str  # What the format's `context` said of this file.
    line: int | None  # The number of the line being read.

    def keep(self, observation: Observation) -> None:
        """Take an observation. Its client, format, machine and place are filled in here."""

    def keep_window(self, reading: WindowReading) -> None:
        """Take what the client was told of a subscription's window. The root says whose it is."""

    def skip(self, error: InvalidRecord) -> None:
        """Note a record that is left out, and go on. Raising the error ends the line instead."""


class Reader(Protocol):
    def take(self, text: bytes) -> None:
        """Read one line, the whole document, or one row of a database as a JSON object."""


class NoState(msgspec.Struct):
    pass


def _anything(_: object) -> bool:
    return True


def enters_nothing(names: Names) -> bool:
    """A `Format.enters` for files that lie in the format's folder itself."""
    return False


class Table(NamedTuple):
    """What to read of one table of an SQLite database. The texts are SQL expressions.

    Rows are read once each, in the order in which they were inserted, so the table needs rowids.
    Nothing is read but what the expressions name, and they may use subqueries.
    """

    name: str
    columns: Mapping[str, str]  # By their keys in the reader's JSON. One that fails is null.
    identity: str  # Tells a row from another that may get its rowid, as a unique id does.
    where: str = "1"
    unfinished: str = "0"  # True while the client may still update the row, which waits till then.
    optional: bool = False  # Whether some versions lack the table. Otherwise that is a diagnostic.


class Format(NamedTuple):
    """One kind of file. Other processes read files too, so its functions cannot be lambdas.

    `reader` is called once a pass, with a `Reading` and the `state` as the last pass left it. The
    state is saved after whole lines only, starts anew when a file of lines is rewritten, and must
    hold no content.

    `context` is for a file whose reading depends on others. Once a scan, it is given the paths of
    all files of its client and source. It returns a function from a path to a text, and a file is
    read again when its text changes.

    `session` names the session that a file belongs to, for a client whose formats pair with each
    other. A session's files are then read together, and with the session's records from any file
    that holds `all_sessions`. Both only save time.

    Raise `version` when the reader is corrected, and its files are read again. What it then says
    of a record replaces what it said before, so it must keep each record's `call_key`.
    """

    name: str  # Two records of one client that have the same name here are never paired.
    source: Source
    noun: str  # What `doctor` calls one such file.
    kinds: tuple[str, ...]  # Of the roots that have it.
    folder: str  # Below the root.
    wants: Callable[[Names], bool]
    layout: Literal["lines", "document", "database"]  # Appended to, rewritten whole, or SQLite.
    reader: Callable[[Reading, Any], Reader]
    state: type[msgspec.Struct] = NoState
    enters: Callable[[Names], bool] = _anything
    may_follow: Callable[[str], bool] = _anything  # Given a link's target.
    context: Callable[[Sequence[str]], Callable[[str], str]] | None = None
    watched: bool = True  # Otherwise a change waits for the next scan, and starts none.
    session: Callable[[str, Names], str | None] | None = None  # Given a file's path and names.
    all_sessions: bool = False
    version: int = 1
    tables: tuple[Table, ...] = ()  # Of a database. Each is read to its end before the next.


class SpanReader(NamedTuple):
    """How a client reads spans. Only the first client in the list that owns a span reads it."""

    owns: Callable[[Span], bool]
    read: Callable[[Span], Iterable[Observation | InvalidRecord]]


class ShellTelemetry(NamedTuple):
    """The variables that make a client export, where its settings file cannot."""

    commands: tuple[str, ...]  # Every name that it is installed under.
    switch: str  # The variable that makes it export, unless it is unset, empty or "0".
    variables: Callable[[str, bool], Variables]  # Given the endpoint and whether to send content.


class LogReader(NamedTuple):
    """How a client reads log records. The first owner reads one. Unowned ones are dropped."""

    owns: Callable[[LogRecord], bool]
    read: Callable[[LogRecord], Iterable[Observation | InvalidRecord]]


class CountlessSpans(NamedTuple):
    """Lets `doctor` advise a client whose spans state counts only in some versions or modes."""

    kind: str  # How `Observation.span` ends for the spans that should have them.
    remedy: str  # What `doctor` advises if they do not.


class Client(NamedTuple):
    """One coding agent: where its files lie, how its records are read, and how it is set up."""

    name: str | None  # None stands for any program that no other client knows.
    products: tuple[Product, ...] = ()
    roots: tuple[RootKind, ...] = ()
    formats: tuple[Format, ...] = ()
    spans: SpanReader | None = None
    logs: LogReader | None = None
    shell_telemetry: ShellTelemetry | None = None
    settings_file: SettingsFile | None = None  # What `setup` offers to change there.
    needs_telemetry: str = ""  # Completes "Without it, these are missed: ...".
    remedies: Mapping[str, str] = {}  # What `doctor` advises for its own codes of diagnostics.
    harmless_codes: tuple[str, ...] = ()  # Those among them that ordinary use produces.
    countless_spans: CountlessSpans | None = None
    # What it puts before the name of a model that the user provides. Responses lack it.
    own_model_prefixes: tuple[str, ...] = ()
    # What switching its telemetry on puts at risk. `setup` then waits to be given its name.
    caution: str = ""
