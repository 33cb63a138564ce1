"""Runs the page's queries away from the event loop, a few at a time and none for long."""

import asyncio
import contextvars
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

import duckdb

from buddyledger.model.errors import UserError
from buddyledger.reports import Connection

log = logging.getLogger(__name__)

T = TypeVar("T")
THREADS = 2
MOST_PENDING = 32
LIMIT_SECONDS = 20.0
_WATCH_SECONDS = 0.05
_CAUSES = {
    "busy": "Too many queries are waiting. Try again in a moment.",
    "too_slow": "The query took too long. Choose a shorter range.",
    "unreadable": "The published files cannot be read yet. See `buddyledger doctor`.",
    "stopping": "The sidecar is stopping.",
}


class Unavailable(Exception):
    """A valid request that cannot be served now."""

    def __init__(self, code: str) -> None:
        super().__init__(_CAUSES[code])
        self.code = code


class QueryPool:
    """Its threads are its own: on the loop's default ones, exports would queue behind queries."""

    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connect = connect
        self._threads = ThreadPoolExecutor(THREADS, "page")
        self._pending = 0
        self._closed = False

    async def run(self, query: Callable[[Connection], T], is_wanted: Callable[[], bool]) -> T:
        """The time limit includes the wait for a thread."""
        if self._closed or self._pending >= MOST_PENDING:
            raise Unavailable("stopping" if self._closed else "busy")
        loop, job = asyncio.get_running_loop(), _Job(self._connect, query)
        deadline = loop.time() + LIMIT_SECONDS
        # `connect` finds in the context whose request this is.
        submitted = self._threads.submit(contextvars.copy_context().run, job.run)
        result = asyncio.wrap_future(submitted)
        self._pending += 1
        given_up = False
        try:
            while not result.done():
                await asyncio.wait([result], timeout=_WATCH_SECONDS)
                given_up = self._closed or loop.time() > deadline or not is_wanted()
                # Repeated, because DuckDB forgets an interrupt that comes between two statements.
                if given_up and not submitted.cancel():
                    job.interrupt()
        finally:
            self._pending -= 1
        if result.cancelled() or (given_up and result.exception()):
            raise Unavailable("stopping" if self._closed else "too_slow")
        return result.result()

    async def close(self) -> None:
        self._closed = True
        self._threads.shutdown(wait=False)


class _Job(Generic[T]):
    """One request's connection. Closing it gives back all the memory that its queries took."""

    def __init__(self, connect: Callable[[], Connection], query: Callable[[Connection], T]) -> None:
        self._connect, self._query = connect, query
        self._db: Connection | None = None
        self._closing = threading.Lock()

    def run(self) -> T:
        try:
            db = self._db = self._connect()
        except UserError:  # Also before the first files are published.
            raise Unavailable("unreadable") from None
        try:
            return self._query(db)
        except duckdb.Error as error:
            if not isinstance(error, duckdb.InterruptException):
                log.warning("A query of the page failed: %s", str(error).partition("\n")[0])
            raise Unavailable("unreadable") from None
        finally:
            with self._closing:
                self._db = None
            db.close()

    def interrupt(self) -> None:
        with self._closing:
            if self._db is not None:
                self._db.interrupt()
