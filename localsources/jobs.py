"""A job: the files that one process reads together, and the batch that it makes of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from buddyledger.localsources import tail
from buddyledger.localsources.files import FilePass, SourceFile, client_fault, unreadable
from buddyledger.model.records import Batch, Cursor, Observation

JOB_BYTES, _JOB_FILES = 24 * 2**20, 500  # Smaller jobs cost more to pass on and to insert.

Task = tuple[SourceFile, Cursor]
_RECORDS = msgspec.msgpack.Decoder(list[Observation])


class Job(msgspec.Struct):
    tasks: list[Task] = []
    # What a file of all sessions says of the job's sessions, as encoded lists of observations.
    records: list[bytes] = []

    @property
    def unread(self) -> int:
        return sum(max(file.size - cursor.position, 0) for file, cursor in self.tasks)

    def read(self, machine: str) -> Batch:
        batch = Batch()
        for file, cursor in self.tasks:
            batch.extend(_read_file(file, cursor, machine))
        for encoded in self.records:
            batch.observations += _RECORDS.decode(encoded)
        return batch

    def rest_after(self, batch: Batch) -> list["Job"]:
        """A job for each file that a reading left unfinished."""
        cursors = {cursor.path: cursor for cursor in batch.cursors if not cursor.stamp}
        return [Job([(file, cursors[c.path])]) for file, c in self.tasks if c.path in cursors]


def _read_file(file: SourceFile, cursor: Cursor, machine: str) -> Batch:
    reading = FilePass(file, msgspec.structs.replace(cursor), machine)
    try:
        tail.read(reading)
    except OSError as error:
        # The cursor stays, so the next scan tries again. Even a file that is gone may be back
        # by then with the same stamp, if its folder was only moved or unmounted.
        return Batch(diagnostics=[unreadable(file.path, error)])
    except Exception as error:
        # The cursor stays here too, so that a mended reader finds the file still unread.
        return Batch(diagnostics=[client_fault(file.path, file.client, error)])
    reading.batch.cursors.append(reading.cursor)
    return reading.batch


def combined(sessions: Iterable[Job]) -> Iterator[Job]:
    """Larger jobs of whole sessions. Only a session with too many files is split."""
    job, size = Job(), 0
    for session in sessions:
        job.records += session.records
        for start in range(0, len(session.tasks), _JOB_FILES):
            share = Job(session.tasks[start : start + _JOB_FILES])
            job.tasks += share.tasks
            size += share.unread
            if size >= JOB_BYTES or len(job.tasks) >= _JOB_FILES:
                yield job
                job, size = Job(), 0
    if job.tasks:
        yield job


def by_session(tasks: Iterable[Task]) -> dict[object, Job]:
    """A job for each session, oldest first, so that a period's rows lie together in the store."""
    sessions: dict[object, Job] = defaultdict(Job)
    for task in sorted(tasks, key=lambda task: task[0].modified_ns):
        file = task[0]
        session = file.format.session and file.format.session(file.path, file.names)
        sessions[(file.client, session) if session else file.path].tasks.append(task)
    return dict(sessions)


def hand_out(batch: Batch, sessions: dict[object, Job]) -> int:
    """Move a batch's observations to their sessions' jobs, if any. Returns the bytes they take."""
    found: dict[object, list[Observation]] = defaultdict(list)
    others: list[Observation] = []
    for observation in batch.observations:
        session = observation.client, observation.session_id
        (found[session] if session in sessions else others).append(observation)
    batch.observations, size = others, 0
    for key, observations in found.items():
        sessions[key].records.append(encoded := msgspec.msgpack.encode(observations))
        size += len(encoded)
    return size
