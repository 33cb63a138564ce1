"""Reads every file that has changed, on several cores when there is much to read."""

import gc
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, TypeVar

import msgspec

from buddyledger.internal.files import printable
from buddyledger.internal.i18n import N_
from buddyledger.localsources.files import SourceFile
from buddyledger.localsources.jobs import Job, by_session, combined, hand_out
from buddyledger.model.errors import UserError
from buddyledger.model.records import Batch, Cursor, FileState

# Below this, starting processes takes longer than it saves.
PARALLEL_BYTES = 96 * 2**20
MAX_PROCESSES = 4
MOST_HANDED_BYTES = 64 * 2**20  # About 150,000 records, which wait in memory for their sessions.
_JOBS_AHEAD = 12  # Enough to keep a helper busy while this process commits.
# A helper waits while a thread here takes its result from the pipe, which needs the GIL many times.
_SWITCH_SECONDS = 0.0003

T = TypeVar("T")
_BATCH = msgspec.msgpack.Decoder(Batch)


class Scan(Generic[T]):
    """Iterating yields each batch with what `prepare` made of it, in the process that read it.

    `read_as` has each known file's state when it was last read, and `load_cursors` their cursors.
    `done` and `total` are bytes, for showing progress.
    """

    def __init__(
        self,
        files: Iterable[SourceFile],
        read_as: Mapping[str, FileState],
        load_cursors: Callable[[list[str]], Mapping[str, Cursor]],
        machine: str,
        prepare: Callable[[Batch], T],
    ) -> None:
        self._machine, self._prepare = machine, prepare
        changed = {path: f for f in files if read_as.get(path := printable(f.path)) != f.state}
        cursors = load_cursors([path for path in changed if path in read_as])
        tasks = [(file, _resumed(file, path, cursors.get(path))) for path, file in changed.items()]
        self._shared = deque(Job([task]) for task in tasks if task[0].format.all_sessions)
        self._sessions = by_session(task for task in tasks if not task[0].format.all_sessions)
        self.files = len(tasks)
        self.done, self.total = 0, Job(tasks).unread

    def __iter__(self) -> Iterator[tuple[Batch, T]]:
        # A file of all sessions is read first, so that each record meets its partner in one job.
        cursors: list[Cursor] = []
        room = MOST_HANDED_BYTES if self._sessions else 0
        while self._shared and room > 0:
            job = self._shared.popleft()
            batch = self._finish(job, job.read(self._machine), self._shared)
            room -= hand_out(batch, self._sessions)
            cursors, batch.cursors = cursors + batch.cursors, []
            yield batch, self._prepare(batch)
        # Only the queue holds the jobs, so that their records are freed once they are done.
        queue, self._sessions = deque(combined(self._sessions.values())), {}
        yield from self._read_all(queue)
        if cursors:  # Only now have all the records before them been yielded.
            yield (batch := Batch(cursors=cursors)), self._prepare(batch)
        yield from self._read_all(self._shared)

    def _read_all(self, queue: deque[Job]) -> Iterator[tuple[Batch, T]]:
        # A file that stays unreadable must not start processes every time it is tried.
        readable = [task for job in queue for task in job.tasks if os.access(task[0].path, os.R_OK)]
        # This process is one of the readers.
        helpers = min(os.cpu_count() or 1, MAX_PROCESSES, len(readable)) - 1
        if helpers > 0 and Job(readable).unread >= PARALLEL_BYTES:
            yield from self._with_helpers(queue, helpers)
        while queue:
            yield self._read_here(queue)

    def _read_here(self, queue: deque[Job]) -> tuple[Batch, T]:
        job = queue.popleft()
        batch = self._finish(job, job.read(self._machine), queue)
        return batch, self._prepare(batch)

    def _with_helpers(self, queue: deque[Job], count: int) -> Iterator[tuple[Batch, T]]:
        from concurrent.futures import Future, ProcessPoolExecutor
        from concurrent.futures.process import BrokenProcessPool
        from multiprocessing import get_context

        running: deque[tuple[Job, Future[tuple[bytes, T]]]] = deque()
        # Forking a process that runs DuckDB's and gRPC's threads is not safe.
        pool = ProcessPoolExecutor(count, get_context("spawn"), _prepare_process)
        usual_interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            while queue or running:
                # No helper gets more than is left for this process, so that none ends late.
                while len(running) < min(_JOBS_AHEAD, len(queue) - 1) * count:
                    job = queue.popleft()
                    future = pool.submit(_read_encoded, job, self._machine, self._prepare)
                    running.append((job, future))
                if not queue and running[-1][1].cancel():  # On a busy machine, helpers fall behind.
                    queue.append(running.pop()[0])
                if queue and not (running and running[0][1].done()):
                    yield self._read_here(queue)
                else:
                    job, future = running.popleft()
                    encoded, prepared = future.result()
                    yield self._finish(job, _BATCH.decode(encoded), queue), prepared
        except BrokenProcessPool:
            raise UserError(N_("A reading process was killed. Scan again to go on.")) from None
        finally:
            sys.setswitchinterval(usual_interval)
            pool.shutdown(cancel_futures=True)

    def _finish(self, job: Job, batch: Batch, queue: deque[Job]) -> Batch:
        """Note the progress, and put what is left of the job's files at the head of the queue."""
        rest = job.rest_after(batch)
        queue.extendleft(rest)
        self.done += job.unread - sum(left.unread for left in rest)
        return batch


def _resumed(file: SourceFile, path: str, cursor: Cursor | None) -> Cursor:
    """The cursor to read from. It starts anew if the reader or the root's kind has changed."""
    kind, version = file.root.kind, file.format.version
    if cursor and (cursor.kind, cursor.reader_version) == (kind, version):
        return cursor
    revision = cursor.revision + 1 if cursor else 0
    return Cursor(path, revision=revision, kind=kind, reader_version=version)


def _read_encoded(job: Job, machine: str, prepare: Callable[[Batch], T]) -> tuple[bytes, T]:
    gc.collect(0)  # Any cycles that the last job's readers made.
    batch = job.read(machine)
    prepared = prepare(batch)
    return msgspec.msgpack.encode(batch), prepared


def _prepare_process() -> None:
    """Leave Ctrl-C to the parent, and do not outlive a parent that is killed."""
    from multiprocessing import parent_process

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)  # Everything that is read waits for the parent to store it.
    gc.disable()  # Collecting between jobs is cheaper, because few objects are alive then.

    def exit_after(wait: Callable[[], None]) -> None:
        wait()
        os._exit(1)

    if parent := parent_process():
        threading.Thread(target=exit_after, args=(parent.join,), daemon=True).start()
