"""A hub's gate, receiver and store in the test's process, behind a server of `otlp_backend`."""

import asyncio
import shutil
import threading
from datetime import UTC, datetime

from buddyledger.app.sidecar.gate import Gate
from buddyledger.app.sidecar.intake import Intake
from buddyledger.app.sidecar.tokens import Tokens
from buddyledger.receiver.service import Peer, Service
from buddyledger.reports.contacts import contacts
from buddyledger.store.published.reader import open_published
from support.forwarding import Store
from support.local import READERS
from support.otlp_backend import Reply


class LocalHub:
    def __init__(self, folder, **settings):
        self._folder, self._settings = folder, settings
        self._turn = threading.RLock()
        self._open()

    def _open(self):
        self.store = store = Store(self._folder, **self._settings)
        consume = Intake(store.settings, store.shared).consume
        admit = Gate(store.settings).admit
        self._service = Service(admit, consume, READERS, policy=lambda: store.settings.policy)

    def close(self):
        self.store.shared.close()

    def token(self, user, scope="send"):
        return Tokens(self._folder).create(scope, user)[1]

    def export(self, body, token, encoding="protobuf", signal="traces"):
        with self._turn:
            origin = self._service.admit(f"Bearer {token}", Peer())
            return asyncio.run(self._service.export(signal, body, encoding, origin))

    def answering(self, token):
        """For `Backend.answer`."""
        return lambda body: Reply(body=self.export(body, token).SerializeToString())

    def back_up(self, path):
        with self._turn:
            self.close()
            shutil.copy(self._folder / "ledger.duckdb", path)
            self._open()

    def restore(self, path=None):
        """Without a backup, it starts empty."""
        with self._turn:
            self.close()
            (self._folder / "ledger.duckdb").unlink()
            if path:
                shutil.copy(path, self._folder / "ledger.duckdb")
            self._open()

    def rows(self, query):
        with self._turn:
            self.store.pipeline.catch_up()
            return self.store.shared.main.db.execute(query).fetchall()

    def calls_by_user(self):
        return dict(self.rows("SELECT user_id, count(*) FROM calls WHERE counted GROUP BY ALL"))

    def published(self):
        with self._turn:
            self.store.pipeline.catch_up()
            self.store.pipeline.publish()
        return open_published(self.store.settings.published, self.store.settings.keep_attributes)

    def contacts(self, now=None):
        with self.published() as db:
            rows = contacts(db, self.store.settings.preferences(), now or datetime.now(UTC))
        return {row.user: row for row in rows}
