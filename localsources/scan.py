"""Reads every file that has changed, on several cores when there is much to read."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping

import msgspec

from buddyledger.internal.files import printable
from buddyledger.localsources import tail
from buddyledger.localsources.files import FilePass, SourceFile, unreadable
from buddyledger.model.columns import pack
from buddyledger.model.errors import UserError
from buddyledger.model.records import SOURCES, Batch, Cursor

# Below this, starting processes takes longer than it saves.
PARALLEL_BYTES = 96 * 2**20
MAX_PROCESSES = 4
_JOB_BYTES, _JOB_FILES = 8 * 2**20, 500
_JOBS_AHEAD = 48  # Enough to keep a helper busy while this process commits.

_Task = tuple[SourceFile, Cursor]
_BATCH = msgspec.msgpack.Decoder(Batch)


class Scan:
    """Iterating yields batches. `done` and `total` are bytes, for showing progress."""

    def __init__(self, files: list[SourceFile], cursors: Mapping[str, Cursor], machine: str):
        self._machine = machine
        self._tasks: deque[_Task] = deque()
        for file in sorted(files, key=_reading_order):
            path = printable(file.path)
            cursor = cursors.get(path)
            if cursor is None:
                self._tasks.append((file, Cursor(path, kind=file.root.kind)))
            elif cursor.kind != file.root.kind:  # The user has corrected the root's product.
                anew = Cursor(path, revision=cursor.revision + 1, kind=file.root.kind)
                self._tasks.append((file, anew))
            elif cursor.stamp != file.stamp:
                self._tasks.append((file, cursor))
        self.files = len(self._tasks)
        self.done, self.total = 0, sum(map(_unread, self._tasks))

    def __iter__(self) -> Iterator[Batch]:
        # This process is one of the readers.
        helpers = min(os.cpu_count() or 1, MAX_PROCESSES, self.files) - 1
        # A file that stays unreadable must not start processes every time it is tried.
        readable = (task for task in self._tasks if os.access(task[0].path, os.R_OK))
        if helpers > 0 and sum(map(_unread, readable)) >= PARALLEL_BYTES:
            yield from self._with_helpers(helpers)
        while self._tasks:
            yield self._read_here()

    def _read_here(self) -> Batch:
        job = self._next_job()
        return self._finish(job, pack(read_files(job, self._machine)))

    def _with_helpers(self, count: int) -> Iterator[Batch]:
        from concurrent.futures import Future, ProcessPoolExecutor
        from concurrent.futures.process import BrokenProcessPool
        from multiprocessing import get_context

        running: deque[tuple[list[_Task], Future[bytes]]] = deque()
        # Forking a process that runs DuckDB's and gRPC's threads is not safe.
        pool = ProcessPoolExecutor(count, get_context("spawn"), _prepare_process)
        try:
            while self._tasks or running:
                while self._tasks and len(running) < _JOBS_AHEAD * count:
                    job = self._next_job()
                    running.append((job, pool.submit(_read_encoded, job, self._machine)))
                job, future = running[0]
                is_idle = not (self._tasks or future.done())
                if is_idle and len(running) > 1 and running[-1][1].cancel():
                    self._tasks += running.pop()[0]  # No helper has begun it.
                if self._tasks and not future.done():
                    yield self._read_here()
                else:
                    running.popleft()
                    yield self._finish(job, _BATCH.decode(future.result()))
        except BrokenProcessPool:
            raise UserError("A reading process was killed. Scan again to go on.") from None
        finally:
            pool.shutdown(cancel_futures=True)

    def _next_job(self) -> list[_Task]:
        job: list[_Task] = []
        size = 0
        while self._tasks and size < _JOB_BYTES and len(job) < _JOB_FILES:
            job.append(self._tasks.popleft())
            size += _unread(job[-1])
        return job

    def _finish(self, job: list[_Task], batch: Batch) -> Batch:
        unfinished = {cursor.path: cursor for cursor in batch.cursors if not cursor.stamp}
        for file, before in job:
            self.done += _unread((file, before))
            if cursor := unfinished.get(before.path):
                self._tasks.appendleft((file, cursor))
                self.done -= _unread((file, cursor))
        return batch


def _reading_order(file: SourceFile) -> tuple[int, bool, int]:
    """Transcripts hold most calls, which are quickest to store before any possible partner is.

    The oldest come first, so that the rows of a period lie together in the store.
    """
    form = file.format
    return SOURCES.index(form.source), form.name != form.source, file.modified_ns


def _unread(task: _Task) -> int:
    return max(task[0].size - task[1].position, 0)


def read_files(job: list[_Task], machine: str) -> Batch:
    batch = Batch()
    for file, cursor in job:
        reading = FilePass(file, msgspec.structs.replace(cursor), machine)
        try:
            tail.read(reading)
        except FileNotFoundError:
            continue
        except OSError as error:
            # The cursor stays, so the next scan tries again.
            batch.diagnostics.append(unreadable(file.path, error))
            continue
        reading.batch.cursors.append(reading.cursor)
        batch.extend(reading.batch)
    return batch


def _read_encoded(job: list[_Task], machine: str) -> bytes:
    return msgspec.msgpack.encode(pack(read_files(job, machine)))


def _prepare_process() -> None:
    """Leave Ctrl-C to the parent, and do not outlive a parent that is killed."""
    from multiprocessing import parent_process

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)  # Everything that is read waits for the parent to store it.
    gc.disable()  # Reading makes no cycles, and the process ends with the scan.

    def exit_after(wait: Callable[[], None]) -> None:
        wait()
        os._exit(1)

    if parent := parent_process():
        threading.Thread(target=exit_after, args=(parent.join,), daemon=True).start()
