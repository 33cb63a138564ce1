"""Commits exports to the inbox. Those that arrive during one commit share the next."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import duckdb

from buddyledger.app.settings import Settings
from buddyledger.app.sidecar.shared_ledger import SharedLedger
from buddyledger.receiver.service import Refusal
from buddyledger.store import inbox
from buddyledger.usage.records import Batch

# Beyond this many records that are acknowledged but not reconciled, clients are told to wait.
MAX_BACKLOG = 200_000


class Intake:
    def __init__(self, settings: Settings, shared: SharedLedger) -> None:
        self._folder, self._shared = settings.folder, shared
        self._number = inbox.last_number(shared.main.db)
        self._thread = ThreadPoolExecutor(1, "intake")
        self._waiting: list[tuple[Batch, asyncio.Future[None]]] = []
        self._committer: asyncio.Task[None] | None = None
        self.arrived = threading.Event()
        # Records committed here, and those of them that the worker has reconciled.
        self.committed = self.settled = 0
        self.last_export_ms: int | None = None
        self.failure: Exception | None = None  # Until the worker has reopened the store.
        self.on_commit: Callable[[float], None] = lambda seconds: None

    def obstacle(self) -> str | None:
        """Why an export would be refused now."""
        if self.failure or not os.access(self._folder, os.W_OK):
            return "the store cannot be written"
        if self.committed - self.settled > MAX_BACKLOG:
            return "more is arriving than can be stored"
        return None

    async def consume(self, batch: Batch) -> None:
        self.last_export_ms = int(time.time() * 1000)
        if not batch:
            return
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((batch, done))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_waiting())
        await done

    async def _commit_waiting(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            batch = Batch()
            for part, _ in group:
                batch.extend(part)
            loop = asyncio.get_running_loop()
            obstacle = self.obstacle() or await loop.run_in_executor(self._thread, self._put, batch)
            for _, done in group:
                if done.cancelled():
                    continue
                if obstacle:
                    done.set_exception(Refusal("unavailable", obstacle))
                else:
                    done.set_result(None)

    def _put(self, batch: Batch) -> str | None:
        started = time.perf_counter()
        try:
            with self._shared.use() as ledger:
                self._number = inbox.put(ledger.db, self._number, batch)
        except (OSError, duckdb.Error) as error:
            self._number += len(batch)  # Past any rows that it did add.
            self.failure = self.failure or error
            return "the store cannot be written"
        self.committed += len(batch)
        self.arrived.set()
        self.on_commit(time.perf_counter() - started)
        return None
