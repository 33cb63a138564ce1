"""What a command can ask of the writer, and the writer's reply.

Every request is safe to repeat, so a command may redo one that a dying sidecar left unfinished.
All but `Take` and `Backup` end by publishing. Keep DuckDB out of the imports.
"""

from typing import Literal

import msgspec

from buddyledger.model.records import Batch
from buddyledger.pipeline.progress import Progress
from buddyledger.sdk.client import Root
from buddyledger.store.tables.changes import Changes
from buddyledger.store.withheld import Withheld

CHOSEN_FILE = "chosen.jsonl"


class _Tagged(msgspec.Struct, tag=True):
    pass


class Publish(_Tagged):
    anew: bool = False  # Write every file again, because one is damaged.


class Question(msgspec.Struct):
    """What a report would ask the published files, and how its command would open them."""

    asked: msgspec.Raw
    attributes: tuple[str, ...]
    language: str
    system_zone: str | None  # Unless the settings name a zone, the sidecar must be in this one.


class Scan(_Tagged):
    """Read what is new in the clients' files."""

    roots: list[Root]
    listed: str | None = None  # The key of the command's own listing, which may spare another.
    question: Question | None = None  # For a sidecar to answer afterwards.


class Take(_Tagged):
    """Store imported records."""

    batch: Batch


class Rebuild(_Tagged):
    pass


class Resend(_Tagged):
    """Have the forwarder send everything again."""


class CountWaiting(_Tagged):
    """Count the calls that have not been forwarded over a route."""

    route: tuple[Literal["observations", "calls"], str]
    withheld: Withheld


class Merge(_Tagged):
    """Store another ledger's records."""

    staged: str  # The staging folder that holds that ledger, in the current format.


class Forget(_Tagged):
    staged: str  # The staging folder that holds `CHOSEN_FILE`.


class ForgetAll(_Tagged):
    pass


class ConfirmRetention(_Tagged):
    days: int


class Backup(_Tagged):
    staged: str  # The staging folder to export the tables to.


Request = (
    Publish
    | Scan
    | Take
    | Rebuild
    | Resend
    | CountWaiting
    | Merge
    | Forget
    | ForgetAll
    | ConfirmRetention
    | Backup
)


class SidecarStatus(msgspec.Struct):
    url: str
    counting: str  # Its `Settings.counting()`.
    trouble: list[str] = []
    forwarding: dict[str, str] = {}  # Hashes of the settings that its forwarder started with.
    forwarding_fails: bool = False
    retention_days: int | None = None  # Its setting.


class Reply(msgspec.Struct):
    """How far a request has come. The last reply to it is `finished`."""

    progress: Progress = msgspec.field(default_factory=Progress)
    steps: int = 0  # Rises while the work that was asked for goes on.
    finished: bool = False
    error: str | None = None
    queued: bool = False  # The ledger has the calls to forget, so they go whatever happens next.
    changes: Changes | None = None  # Of a `Rebuild`.
    answer: str | None = None  # To a `Question`, as JSON.
    new_by_path: dict[str, int] = {}  # Of a `Take`: how many observations were new.
    waiting_calls: int | None = None  # Of a `CountWaiting`.
    confirmed_days: int | None = None  # The retention that is confirmed for the store.
    last_export_ms: int | None = None
    sidecar: SidecarStatus | None = None
    revision: str | None = None  # The store's, if a sidecar has published all that it holds.
