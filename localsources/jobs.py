"""A job: the files that one process reads together, and the batch that it makes of them."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from buddyledger.localsources import tail
from buddyledger.localsources.files import FilePass, SourceFile, client_fault, unreadable
from buddyledger.model.records import Batch, Cursor, Observation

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
        batch = read_files(self.tasks, machine)
        for encoded in self.records:
            batch.observations += _RECORDS.decode(encoded)
        return batch

    def rest_after(self, batch: Batch) -> list["Job"]:
        """A job for each file that a reading left unfinished."""
        cursors = {cursor.path: cursor for cursor in batch.cursors if not cursor.stamp}
        return [Job([(file, cursors[c.path])]) for file, c in self.tasks if c.path in cursors]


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


def read_files(tasks: list[Task], machine: str) -> Batch:
    batch = Batch()
    for file, cursor in tasks:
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
