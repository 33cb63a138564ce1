"""The pipeline in this process, for tests that run too many scans to start a command for each."""

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.retention import pipeline_config
from buddyledger.clients import CLIENTS
from buddyledger.localsources.discovery import discover, find_places
from buddyledger.localsources.roots import find_roots
from buddyledger.localsources.scan import Scan
from buddyledger.model.columns import unpack
from buddyledger.model.records import SOURCES, Batch
from buddyledger.pipeline import rebuilding
from buddyledger.pipeline.pipeline import Pipeline
from buddyledger.receiver.exports import Readers
from buddyledger.store.opening import open_ledger

READERS = Readers(CLIENTS, ["team"])


def files_in(home):
    return discover(find_places(CLIENTS, find_roots(CLIENTS, {}, home), SOURCES)).files


def scanned(files, cursors=()):
    """All that a scan finds, with every observation as an object."""
    found = Batch()
    for batch in Scan(files, dict(cursors), "machine"):
        found.extend(batch)
    found.observations += [o for packed in found.packed for o in unpack(packed)]
    return msgspec.structs.replace(found, packed=[])


def rebuild(pipeline):
    """Recomputes every call, and returns what changed."""
    rebuilding.begin(pipeline.ledger, pipeline.config.policy)
    pipeline.catch_up()
    return pipeline.changes


class LocalLedger:
    def __init__(self, root, **settings):
        self.home = root / "home"
        self.settings = Settings(data_dir=str(root / "data"), **settings)
        self.settings.folder.mkdir(parents=True, exist_ok=True)
        self._open()

    def _open(self):
        self.ledger = open_ledger(self.settings.folder, self.settings.memory_mb)
        self.pipeline = Pipeline(pipeline_config(self.settings, self.ledger), self.ledger)

    def restart(self, **changes):
        self.close()
        self.settings = msgspec.structs.replace(self.settings, **changes)
        self._open()

    def close(self):
        self.ledger.close()

    def scan(self):
        *_, progress = self.pipeline.scan(find_roots(CLIENTS, {}, self.home))
        return progress

    def rebuild(self):
        return rebuild(self.pipeline)

    def rows(self, query):
        return self.ledger.db.execute(query).fetchall()

    def counts(self):
        query = "SELECT input_tokens, output_tokens FROM calls WHERE counted ORDER BY ALL"
        return self.rows(query)

    def diagnostics(self):
        return self.rows("SELECT line, code FROM diagnostics ORDER BY ALL")
