"""The pipeline in this process, for tests that run too many scans to start a command for each."""

import msgspec

from buddyledger import dedupe
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.retention import pipeline_config
from buddyledger.clients import CLIENTS
from buddyledger.localsources.discovery import discover, find_places
from buddyledger.localsources.roots import find_roots
from buddyledger.localsources.scan import Scan
from buddyledger.model.records import SOURCES, Batch
from buddyledger.pipeline import rebuilding
from buddyledger.pipeline.pipeline import Pipeline
from buddyledger.receiver.exports import Readers
from buddyledger.store.opening import open_ledger

POLICY = Settings().policy
READERS = Readers(CLIENTS, ["team"])


def files_in(home):
    return discover(find_places(CLIENTS, find_roots(CLIENTS, {}, home), SOURCES)).files


def scan_of(files, cursors):
    states = {path: cursor.state for path, cursor in cursors.items()}
    return Scan(files, states, lambda _: cursors, "machine", len)


def scanned(files, cursors=()):
    """All that a scan finds, as one batch."""
    found = Batch()
    for batch, _ in scan_of(files, dict(cursors)):
        found.extend(batch)
    return found


def reconcile(observations, **policy):
    """`dedupe.reconcile` under the default settings, but for these parts of the policy."""
    return dedupe.reconcile(observations, POLICY._replace(**policy))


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
