"""A real store and a real forwarder in the test's own process, with their waits cut short."""

from contextlib import contextmanager

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar import forwarding
from buddyledger.app.sidecar.shared_ledger import SharedLedger
from buddyledger.app.writer import requests
from buddyledger.app.writer.handlers import carry_out
from buddyledger.exporter import backoff
from buddyledger.exporter.otlp import forwarder, queues
from buddyledger.model.records import Batch
from buddyledger.pipeline.pipeline import Pipeline


class Store:
    def __init__(self, folder, **settings):
        folder.mkdir(exist_ok=True)
        self.settings = Settings(data_dir=str(folder), **settings)
        self.shared = SharedLedger(self.settings)
        self.pipeline = Pipeline(self.settings.pipeline_config(), self.shared.main)
        self.pipeline.catch_up()

    def take(self, *observations):
        self.pipeline.take(Batch(list(observations)))

    def resend(self):
        list(carry_out(self.pipeline, requests.Resend()))

    def switch_off(self, *sources, products=()):
        self.pipeline.config = msgspec.structs.replace(
            self.settings, disabled_sources=sources, disabled_products=products
        ).pipeline_config()
        self.pipeline.catch_up()

    @contextmanager
    def forwarding(self, backend, **settings):
        settings = {"forward": backend.url, "forward_protocol": backend.protocol} | settings
        job = forwarding.create(
            lambda: msgspec.structs.replace(self.settings, **settings), self.shared
        )
        job.start()
        try:
            yield job
        finally:
            job.stop()

    def forward(self, backend, **settings):
        """Run a forwarder until it has drained, and return the spans that this added."""
        before = len(backend.spans)
        with self.forwarding(backend, **settings):
            pass
        return backend.spans[before:]


@contextmanager
def hurried_store(tmp_path, monkeypatch):
    monkeypatch.setattr(forwarder, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(backoff, "LONGEST_SECONDS", 0.05)
    monkeypatch.setattr(forwarder, "DRAIN_SECONDS", 60)
    monkeypatch.setattr(forwarder, "FIRST_HEARTBEAT_SECONDS", 600)
    monkeypatch.setattr(queues, "QUIET_SECONDS", 0)
    opened = Store(tmp_path / "store")
    yield opened
    opened.shared.close()
