"""Reads every file that has changed, on several cores when there is much to read."""

import gc
import os
import signal
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, TypeVar

import msgspec

from buddyledger.internal.files import printable
from buddyledger.internal.i18n import N_
from buddyledger.localsources import tail
from buddyledger.localsources.files import FilePass, SourceFile, client_fault, unreadable
from buddyledger.model.errors import UserError
from buddyledger.model.records import Batch, Cursor, FileState

# Below this, starting processes takes longer than it saves.
PARALLEL_BYTES = 96 * 2**20
MAX_PROCESSES = 4
_JOB_BYTES, _JOB_FILES = 8 * 2**20, 500
_JOBS_AHEAD = 48  # Enough to keep a helper busy while this process commits.
# A helper waits while a thread here takes its result from the pipe, which needs the GIL many times.
_SWITCH_SECONDS = 0.0003

T = TypeVar("T")
_Task = tuple[SourceFile, Cursor]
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
        self._sessions = deque(_by_session(tasks))
        self.files = len(tasks)
        self.done, self.total = 0, sum(map(_unread, tasks))

    def __iter__(self) -> Iterator[tuple[Batch, T]]:
        # This process is one of the readers.
        helpers = min(os.cpu_count() or 1, MAX_PROCESSES, self.files) - 1
        # A file that stays unreadable must not start processes every time it is tried.
        readable = (
            t for session in self._sessions for t in session if os.access(t[0].path, os.R_OK)
        )
        if helpers > 0 and sum(map(_unread, readable)) >= PARALLEL_BYTES:
            yield from self._with_helpers(helpers)
        while self._sessions:
            yield self._read_here()

    def _read_here(self) -> tuple[Batch, T]:
        job = self._next_job()
        batch = read_files(job, self._machine)
        return self._finish(job, batch), self._prepare(batch)

    def _with_helpers(self, count: int) -> Iterator[tuple[Batch, T]]:
        from concurrent.futures import Future, ProcessPoolExecutor
        from concurrent.futures.process import BrokenProcessPool
        from multiprocessing import get_context

        running: deque[tuple[list[_Task], Future[tuple[bytes, T]]]] = deque()
        # Forking a process that runs DuckDB's and gRPC's threads is not safe.
        pool = ProcessPoolExecutor(count, get_context("spawn"), _prepare_process)
        usual_interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            while self._sessions or running:
                while self._sessions and len(running) < _JOBS_AHEAD * count:
                    job = self._next_job()
                    future = pool.submit(_read_encoded, job, self._machine, self._prepare)
                    running.append((job, future))
                job, future = running[0]
                is_idle = not (self._sessions or future.done())
                if is_idle and len(running) > 1 and running[-1][1].cancel():
                    self._sessions.append(running.pop()[0])  # No helper has begun it.
                if self._sessions and not future.done():
                    yield self._read_here()
                else:
                    running.popleft()
                    encoded, prepared = future.result()
                    yield self._finish(job, _BATCH.decode(encoded)), prepared
        except BrokenProcessPool:
            raise UserError(N_("A reading process was killed. Scan again to go on.")) from None
        finally:
            sys.setswitchinterval(usual_interval)
            pool.shutdown(cancel_futures=True)

    def _next_job(self) -> list[_Task]:
        """The next files to read together: whole sessions, unless one has too many files."""
        job: list[_Task] = []
        size = 0
        while self._sessions and size < _JOB_BYTES and len(job) < _JOB_FILES:
            session = self._sessions.popleft()
            if session[_JOB_FILES:]:
                self._sessions.appendleft(session[_JOB_FILES:])
            job += session[:_JOB_FILES]
            size += sum(map(_unread, session))
        return job

    def _finish(self, job: list[_Task], batch: Batch) -> Batch:
        unfinished = {cursor.path: cursor for cursor in batch.cursors if not cursor.stamp}
        for file, before in job:
            self.done += _unread((file, before))
            if cursor := unfinished.get(before.path):
                self._sessions.appendleft([(file, cursor)])
                self.done -= _unread((file, cursor))
        return batch


def _resumed(file: SourceFile, path: str, cursor: Cursor | None) -> Cursor:
    """The cursor to read from. It starts anew if the reader or the root's kind has changed."""
    kind, version = file.root.kind, file.format.version
    if cursor and (cursor.kind, cursor.reader_version) == (kind, version):
        return cursor
    revision = cursor.revision + 1 if cursor else 0
    return Cursor(path, revision=revision, kind=kind, reader_version=version)


def _by_session(tasks: list[_Task]) -> list[list[_Task]]:
    """The tasks by session, oldest first, so that a period's rows lie together in the store."""
    sessions: dict[object, list[_Task]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: task[0].modified_ns):
        file = task[0]
        session = file.format.session and file.format.session(file.path, file.names)
        sessions[(file.client, session) if session else file.path].append(task)
    return list(sessions.values())


def _unread(task: _Task) -> int:
    return max(task[0].size - task[1].position, 0)


def read_files(job: list[_Task], machine: str) -> Batch:
    batch = Batch()
    for file, cursor in job:
        reading = FilePass(file, msgspec.structs.replace(cursor), machine)
        try:
            tail.read(reading)
        except OSError as error:
            # The cursor stays, so the next scan tries again. Even a file that is gone may be back
            # by then with the same stamp, if its folder was only moved or unmounted.
            batch.diagnostics.append(unreadable(file.path, error))
            continue
        except Exception as error:
            # The cursor stays here too, so that a mended reader finds the file still unread.
            batch.diagnostics.append(client_fault(file.path, file.client, error))
            continue
        reading.batch.cursors.append(reading.cursor)
        batch.extend(reading.batch)
    return batch


def _read_encoded(job: list[_Task], machine: str, prepare: Callable[[Batch], T]) -> tuple[bytes, T]:
    gc.collect(0)  # Any cycles that the last job's readers made.
    batch = read_files(job, machine)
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
