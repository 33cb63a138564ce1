"""A user's last contact goes with their calls, also while their sidecar keeps calling in."""

import json
import time
from contextlib import closing

import msgspec
import pytest

from buddyledger.app.writer.retention import pipeline_config
from buddyledger.model.fields import DAY_MS
from buddyledger.pipeline import forgetting
from buddyledger.store.retention import confirm
from buddyledger.store.tables import contacts
from buddyledger.store.tables.forget_queue import enqueue_all
from support import samples
from support.local_hub import LocalHub


@pytest.fixture
def hub(tmp_path):
    with closing(LocalHub(tmp_path / "hub")) as opened:
        yield opened


def call_in(hub, token):
    hub.export(b'{"resourceSpans": []}', token, "json")


def send(hub, token, days_ago=0):
    at = int(time.time() * 1000) - samples.START - 60_000 - days_ago * DAY_MS
    span = samples.stream_span(f"{token} {days_ago}", 100, 10, at=at)
    hub.export(json.dumps(samples.export(span)).encode(), token, "json")


def test_a_user_may_call_in_while_being_forgotten(hub, monkeypatch):
    token, delete_calls = hub.token("alice"), forgetting.delete_calls
    send(hub, token)
    assert hub.calls_by_user() == {"alice": 1}
    monkeypatch.setattr(contacts, "PRECISION_MS", 0)
    monkeypatch.setattr(
        forgetting, "delete_calls", lambda *args: call_in(hub, token) or delete_calls(*args)
    )
    enqueue_all(hub.store.shared.main, hub.store.settings.policy)
    assert hub.calls_by_user() == {} and hub.contacts() == {}


def test_retention_drops_the_contacts_that_are_as_old(hub):
    send(hub, hub.token("on leave"), days_ago=40)
    call_in(hub, hub.token("gone"))
    hub.rows(f"UPDATE contacts SET heard_ms = heard_ms - {40 * DAY_MS} WHERE user_id = 'gone'")
    settings, ledger = (
        msgspec.structs.replace(hub.store.settings, retention_days=30),
        hub.store.shared.main,
    )
    confirm(ledger, settings.folder, 30)
    hub.store.pipeline.config = pipeline_config(settings, ledger)
    assert hub.calls_by_user() == {} and hub.contacts().keys() == {"on leave"}


def test_a_user_who_called_in_after_the_last_call_went_can_be_forgotten(product):
    with closing(LocalHub(product.data)) as hub:
        for user in ("alice", "bob"):
            call_in(hub, hub.token(user))
    said = product.run("forget", "--user", "alice", "--yes")
    assert "Forgot 0 calls and the last contact of 1 user." in said
    assert product.rows("SELECT user_id FROM contacts") == [("bob",)]
