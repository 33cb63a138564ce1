"""A hub that has lost records gets them again, or says that it lacks them."""

import tarfile
import time
from contextlib import ExitStack, closing

import duckdb
import pytest

from buddyledger.exporter.otlp import forwarder
from buddyledger.exporter.otlp.queues import Route
from buddyledger.model import wire
from buddyledger.model.continuity import HEARTBEAT_SPAN, Gap
from support.forwarding import Store, hurried_store
from support.local_hub import LocalHub
from support.observations import observed
from support.otlp_backend import Reply, listening, rejecting
from support.product import eventually
from support.recordings import DATA
from support.samples import START

pytestmark = pytest.mark.slow


@pytest.fixture
def store(tmp_path, monkeypatch):
    with hurried_store(tmp_path, monkeypatch) as opened:
        monkeypatch.setattr(forwarder, "FIRST_HEARTBEAT_SECONDS", 0)
        monkeypatch.setattr(forwarder, "HEARTBEAT_SECONDS", 0.02)
        yield opened


@pytest.fixture
def hub_with(tmp_path):
    with ExitStack() as stack:

        def open_hub(protocol="http", scope="send", **settings):
            hub = stack.enter_context(closing(LocalHub(tmp_path / "hub", **settings)))
            door = stack.enter_context(listening(protocol))
            door.answer = hub.answering(hub.token("alice" if scope == "send" else "relay", scope))
            return hub, door

        yield open_hub


def calls(first, last):
    return [observed(n, n) for n in range(first, last + 1)]


def records_sent(door):
    return sum(span["name"] == wire.SPAN_NAME for span in door.spans)


def until_at_rest(store, door, **settings):
    """Forward until three heartbeats have come in a row. Returns how many records went."""
    before, seen = records_sent(door), len(door.spans)
    with store.forwarding(door, **settings):
        eventually(lambda: [s["name"] for s in door.spans[seen:]][-3:] == [HEARTBEAT_SPAN] * 3)
    return records_sent(door) - before


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_restored_and_an_emptied_hub_heal_with_nothing_new(store, hub_with, tmp_path, protocol):
    hub, door = hub_with(protocol)
    store.take(*calls(1, 10))
    store.forward(door)
    hub.back_up(tmp_path / "backup")
    store.take(*calls(11, 20))
    store.forward(door)

    hub.restore(tmp_path / "backup")
    with closing((other := Store(tmp_path / "bob")).shared), listening() as other_door:
        other_door.answer = hub.answering(hub.token("bob"))
        other.take(*calls(101, 150))  # The hub now holds more than it ever did.
        other.forward(other_door)
    assert hub.calls_by_user() == {"alice": 10, "bob": 50}
    assert until_at_rest(store, door) == 10
    assert hub.calls_by_user() == {"alice": 20, "bob": 50}

    hub.restore()
    store.take(*calls(21, 21))  # Now the gap shows in the answer to a record.
    until_at_rest(store, door)
    assert hub.calls_by_user() == {"alice": 21}
    assert not hub.contacts()["alice"].incomplete


def test_what_a_hub_drops_is_reported_and_neither_that_nor_what_it_deletes_goes_again(
    store, hub_with
):
    hub, door = hub_with(disabled_sources=("span",))
    store.take(*calls(1, 3), observed("seen", source="span"), observed("own", product="codex"))
    with store.forwarding(door) as job:
        assert "refused 1 of" in eventually(lambda: job.trouble)
        assert "span is in disabled_sources" in job.trouble
    hub.rows("DELETE FROM observations")
    assert until_at_rest(store, door) == 0

    hub.restore()
    assert until_at_rest(store, door) == 4
    with store.forwarding(door) as job:
        assert "refused 1 of" in eventually(lambda: job.trouble)


def test_behind_a_collector_the_hub_names_the_gap_until_a_resend(store, hub_with):
    hub, door = hub_with(scope="relay")
    deliver, queued = door.answer, []
    door.answer = lambda body: queued.append(body) or Reply()

    def pass_on():
        while queued:
            deliver(queued.pop())  # In the worst order.
        return hub.contacts()["carol"].incomplete

    for n in range(1, 4):
        store.take(*calls(n, n))
        store.forward(door, user="carol")
    assert not pass_on()
    hub.restore()
    assert until_at_rest(store, door, user="carol") == 0
    assert pass_on()
    store.resend()
    store.forward(door, user="carol")
    assert not pass_on() and hub.calls_by_user() == {"carol": 3}


def test_a_gap_in_another_hubs_stream_names_that_hub_and_not_one_of_its_users(store, hub_with):
    hub, door = hub_with(scope="relay")
    deliver, queued = door.answer, []
    door.answer = lambda body: queued.append(body) or Reply()
    for user in ("alice", "bob"):
        queued.clear()  # A Collector loses Alice's.
        store.take(observed(user, sender=user, user_id=user))
        until_at_rest(store, door, user="branch")
    for body in sorted(queued, key=lambda body: HEARTBEAT_SPAN.encode() not in body):
        deliver(body)
    incomplete = {user: row.incomplete for user, row in hub.contacts().items()}
    assert incomplete == {"relay": False, "branch": True, "bob": False}


def test_a_healed_hub_sends_no_call_on_twice(store, hub_with, tmp_path):
    with listening() as back_end:
        hub, door = hub_with(forward=back_end.url, forward_mode="calls")

        def pass_on():
            hub.calls_by_user()
            hub.store.forward(back_end)
            return sorted(span["gen_ai.usage.input_tokens"] for span in back_end.spans)

        store.take(*calls(1, 3))
        store.forward(door)
        pass_on()
        hub.back_up(tmp_path / "backup")
        store.take(*calls(4, 6), observed("unsettled", 99, at=int(time.time() * 1000) - START))
        store.forward(door)
        assert pass_on() == [1, 2, 3, 4, 5, 6]
        for backup in (tmp_path / "backup", None):
            hub.restore(backup)
            until_at_rest(store, door)
            assert hub.calls_by_user() == {"alice": 7}
            assert pass_on() == [1, 2, 3, 4, 5, 6]
            assert hub.rows("SELECT count(*) FROM forwarded") == [(6,)]  # The seventh is still due.
        store.take(*calls(7, 7))
        store.forward(door)
        assert pass_on() == [1, 2, 3, 4, 5, 6, 7]


def test_the_calls_that_reveal_a_gap_are_sent_on(store, hub_with):
    with listening() as back_end:
        hub, door = hub_with(forward=back_end.url, forward_mode="calls")
        store.take(*calls(1, 2))
        store.forward(door)
        hub.calls_by_user()
        hub.store.forward(back_end)
        hub.restore()
        store.take(*calls(3, 4))  # As from a laptop that was offline.
        until_at_rest(store, door)
        assert hub.calls_by_user() == {"alice": 4}
        assert [s["gen_ai.usage.input_tokens"] for s in hub.store.forward(back_end)] == [3, 4]


def test_a_back_end_of_calls_gets_no_heartbeat_and_cannot_ask_for_repeats(store):
    with listening() as back_end:
        back_end.answer = lambda body: rejecting(0, str(Gap("0" * 16, 0)))
        store.take(*calls(1, 3))
        for _ in range(2):
            store.forward(back_end, forward_mode="calls")
        assert [span["name"] for span in back_end.spans] == ["chat hy3"] * 3


def test_a_first_release_bookmark_is_checked_against_the_hub(store, hub_with):
    hub, door = hub_with()
    store.take(*calls(1, 5))
    store.shared.main.set_fact(f"forward observations {door.url}", '{"arrival":5}')
    assert until_at_rest(store, door) == 5
    assert hub.calls_by_user() == {"alice": 5}


def test_history_that_a_hub_refused_from_the_first_release_arrives_after_the_upgrade(
    store, hub_with, tmp_path
):
    hub, door = hub_with()
    with tarfile.open(DATA / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    # That release noted the refusals, and went on.
    with duckdb.connect(tmp_path / "old" / "data" / "ledger.duckdb") as db:
        bookmark = "json_object('arrival', max(arrival), 'refused', count(*), 'refusal', 'old')"
        fact = Route("observations", door.url).fact
        db.execute(f"INSERT INTO facts SELECT ?, {bookmark} FROM observations", [fact])
    upgraded = Store(tmp_path / "old" / "data")
    until_at_rest(upgraded, door)
    query = "SELECT call_id, input_tokens, credits FROM calls WHERE counted ORDER BY ALL"
    history = upgraded.shared.main.db.execute(query).fetchall()
    upgraded.shared.close()
    assert len(history) > 20 and hub.rows(query) == history
