"""Commits exports to the inbox. Those that arrive during one commit share the next."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import duckdb

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar import forwarding
from buddyledger.app.sidecar.shared_ledger import SharedLedger
from buddyledger.exporter.otlp.queues import SETTLE_MS
from buddyledger.model.continuity import Contact, Gap
from buddyledger.model.records import Batch
from buddyledger.receiver.service import Refusal
from buddyledger.store.ledger import Ledger
from buddyledger.store.tables import contacts, inbox, outbox

# Beyond this many records that are acknowledged but not reconciled, clients are told to wait.
MAX_BACKLOG = 200_000
# One record of a call may be dated a little after the end that another gives it.
_END_MARGIN_MS = 60_000
_UNWRITABLE = "the store cannot be written"


class Intake:
    def __init__(self, settings: Settings, shared: SharedLedger) -> None:
        self._folder, self._shared = settings.folder, shared
        self._number = inbox.last_number(shared.main)
        self._thread = ThreadPoolExecutor(1, "intake")
        self._waiting: list[tuple[Batch, Contact, asyncio.Future[Gap | None]]] = []
        self._route = forwarding.route_of(settings)
        self._committer: asyncio.Task[None] | None = None
        self.arrived, self.contacted = threading.Event(), threading.Event()
        # Records committed here, and those of them that the worker has reconciled.
        self.committed = self.settled = 0
        self.last_export_ms: int | None = None
        self.failure: Exception | None = None  # Until the worker has reopened the store.
        self.on_commit: Callable[[float], None] = lambda seconds: None

    def obstacle(self) -> str | None:
        """Why an export would be refused now."""
        if self.failure or not os.access(self._folder, os.W_OK):
            return _UNWRITABLE
        if self.committed - self.settled > MAX_BACKLOG:
            return "more is arriving than can be stored"
        return None

    @property
    def is_committing(self) -> bool:
        return self._committer is not None and not self._committer.done()

    async def consume(self, batch: Batch, contact: Contact) -> Gap | None:
        self.last_export_ms = int(time.time() * 1000)
        if not batch and not contact:
            return None
        done: asyncio.Future[Gap | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((batch, contact, done))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_waiting())
        return await done

    async def _commit_waiting(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            batch, senders = Batch(), [contact for _, contact, _ in group]
            for part, _, _ in group:
                batch.extend(part)
            loop = asyncio.get_running_loop()
            obstacle = self.obstacle()
            gaps: list[Gap | None] = []
            if not obstacle:
                gaps = await loop.run_in_executor(self._thread, self._put, batch, senders)
            for number, (_, _, done) in enumerate(group):
                if done.cancelled():
                    continue
                if not gaps:
                    done.set_exception(Refusal("unavailable", obstacle or _UNWRITABLE))
                else:
                    done.set_result(gaps[number])

    def _put(self, batch: Batch, senders: list[Contact]) -> list[Gap | None]:
        """Commit the exports. Returns the gap before each, or an empty list if that failed."""
        started = time.perf_counter()
        try:
            # One transaction, so that a backup has both the records and the sender's position.
            with (
                self._shared.use() as ledger,
                contacts.WRITING,
                ledger.transaction() if any(senders) else nullcontext(),
            ):
                self._number = inbox.put(ledger, self._number, batch)
                gaps = [self._note(ledger, contact) for contact in senders]
        except (OSError, duckdb.Error) as error:
            self._number += len(batch)  # Past any rows that it did add.
            self.failure = self.failure or error
            return []
        if any(senders):
            self.contacted.set()
        if batch:
            self.committed += len(batch)
            self.arrived.set()
            self.on_commit(time.perf_counter() - started)
        return gaps

    def _note(self, ledger: Ledger, contact: Contact) -> Gap | None:
        if contact.repeats and self._route and self._route.mode == "calls":
            # Only calls that had settled before the store was opened can have been lost.
            limit = self._shared.opened_ms - SETTLE_MS + _END_MARGIN_MS
            settled = [key for key, ended_ms in contact.repeats.items() if ended_ms < limit]
            outbox.mark_lost(ledger, self._route.number, settled)
        return contacts.note(ledger, contact, int(time.time() * 1000))
