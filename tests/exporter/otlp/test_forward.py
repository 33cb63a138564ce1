"""Forwarding observations: what is sent, and what each answer of the destination leads to."""

import json
import threading

import msgspec
import pytest

from buddyledger.app.sidecar.shared_ledger import Displaced
from buddyledger.exporter.backoff import Backoff
from buddyledger.exporter.otlp import forwarder
from buddyledger.model import wire
from buddyledger.model.counts import Counts
from buddyledger.model.errors import InvalidRecord
from support.forwarding import hurried_store
from support.observations import observed
from support.otlp_backend import Reply, listening, rejecting, spans_in
from support.product import eventually


@pytest.fixture
def store(tmp_path, monkeypatch):
    with hurried_store(tmp_path, monkeypatch) as opened:
        yield opened


@pytest.fixture(params=["http", "grpc"])
def backend(request):
    with listening(request.param) as running:
        yield running


@pytest.fixture
def http():
    with listening() as running:
        yield running


def inputs(spans):
    return [span["buddyledger.input_tokens"] for span in spans]


def numbered(count):
    return [observed(n, n) for n in range(1, count + 1)]


def test_an_observation_arrives_whole_but_for_its_path(store, backend):
    counts = Counts(100, 10, 60, 20, 5, 1, 4, 1, 2, 3)
    sent = observed("a", counts=counts, credits=0.25, project="项目", path="/home/dev/a", line=7)
    store.take(sent)
    (span,) = store.forward(backend, forward_token="bl_secret")
    assert wire.from_attributes(span) == msgspec.structs.replace(
        sent, path=None, arrival=0, forwarded=True
    )
    assert b"/home/dev" not in backend.requests[0].body
    assert backend.requests[0].headers["authorization"] == "Bearer bl_secret"


def test_a_restart_goes_on_where_each_destination_was(store, http):
    store.take(*numbered(1200))
    assert inputs(store.forward(http)) == list(range(1, 1201))
    store.take(observed("later", 5000))
    assert inputs(store.forward(http, forward=f"{http.url}/v1/traces/")) == [5000]
    assert len(store.forward(http, forward=f"{http.url}/another")) == 1201
    assert http.requests[-1].path == "/another/v1/traces"


def test_the_user_and_attributes_fill_only_gaps(store, http):
    store.take(observed("a"), observed("b", user_id="dev-02", attributes='{"team":"web"}'))
    spans = store.forward(http, user="dev-01", attributes={"team": "core", "site": "sz"})
    assert [(s["buddyledger.user_id"], json.loads(s["buddyledger.attributes"])) for s in spans] == [
        ("dev-01", {"team": "core", "site": "sz"}),
        ("dev-02", {"team": "web", "site": "sz"}),
    ]


@pytest.mark.parametrize("mode", ["observations", "calls"])
def test_a_model_named_by_its_file_loses_the_folders(store, http, mode):
    models = ["/home/dev/m.gguf", "C:\\Users\\dev\\m.gguf", "custom-local:~/dev/m.gguf", "org/m"]
    store.take(*(observed(m, model=m, requested_model=m, at=n) for n, m in enumerate(models)))
    name = "buddyledger.requested_model" if mode == "observations" else "gen_ai.request.model"
    sent = [span[name] for span in store.forward(http, forward_mode=mode)]
    assert sent == ["m.gguf", "m.gguf", "custom-local:m.gguf", "org/m"]
    assert b"dev" not in http.requests[0].body


def test_a_source_that_is_off_stays_behind_until_it_is_on_again(store, http):
    store.take(observed("a", 1), observed("b", 2, source="span"))
    store.switch_off("span")
    assert inputs(store.forward(http)) == [1]
    store.switch_off()
    assert 2 in inputs(store.forward(http))
    assert store.forward(http) == []


@pytest.mark.parametrize("status", [401, 429, 503])
def test_nothing_is_given_up_while_the_destination_turns_all_away(store, backend, status):
    store.take(*numbered(3))
    backend.answer = lambda body: Reply(status)
    with store.forwarding(backend) as job:
        eventually(lambda: len(backend.requests) >= 3)
        assert "Cannot forward" in job.trouble
        assert job.backlog == 3 and job.lag_seconds > 0
        backend.answer = lambda body: Reply()
        eventually(lambda: job.trouble is None)
    assert inputs(backend.spans) == [1, 2, 3]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(302, headers=[("Location", "/login")]),
        Reply(200, b"<html>Sign in to this network</html>", [("Content-Type", "text/html")]),
        Reply(400, b"The plain HTTP request was sent to HTTPS port"),
        Reply(404),
        Reply(500),
    ],
    ids=["redirect", "login page", "400 to everything", "404", "500"],
)
def test_an_answer_that_is_not_a_hubs_delivers_nothing(store, http, reply):
    store.take(*numbered(2))
    http.answer = lambda body: reply
    store.forward(http)
    assert {request.path for request in http.requests} == {"/v1/traces"}
    http.answer = lambda body: Reply(200, b"{}", [("Content-Type", "application/json")])
    assert inputs(store.forward(http)) == [1, 2]
    assert store.forward(http) == []


def test_a_batch_that_is_too_large_is_split(store, http):
    store.take(*numbered(40))
    http.answer = lambda body: Reply(413 if len(spans_in(body)) > 7 else 200)
    with store.forwarding(http) as job:
        pass
    assert inputs(http.spans) == list(range(1, 41))
    assert job.trouble is None


def test_one_refused_record_holds_up_no_other_and_is_reported_until_a_resend(store, backend):
    store.take(*numbered(20))
    backend.answer = lambda body: Reply(400 if 13 in inputs(spans_in(body)) else 200)
    assert inputs(store.forward(backend)) == [n for n in range(1, 21) if n != 13]
    backend.answer = lambda body: Reply()
    backend.requests.clear()
    with store.forwarding(backend) as job:
        assert "refused 1 of the observations" in eventually(lambda: job.trouble)
        assert backend.requests == []
        store.resend()
        eventually(lambda: job.trouble is None)
    assert inputs(backend.spans) == list(range(1, 21))


def test_a_partial_success_is_reported_and_not_repeated(store, backend):
    store.take(*numbered(3))
    backend.answer = lambda body: rejecting(2, "bl_secret is\x1b[2J too new")
    with store.forwarding(backend, forward_token="bl_secret") as job:
        pass
    assert len(backend.requests) == 1
    assert "refused 2 of the observations for good (... is [2J too new)" in job.trouble
    assert job.counts == {"sent": 1, "refused": 2}


def test_forwarding_outlasts_a_store_that_is_reopened(store, http):
    store.take(*numbered(2))
    ledger = store.settings.folder / "ledger.duckdb"
    away = ledger.rename(ledger.with_name("away"))
    with pytest.raises(Displaced):
        store.shared.reopen()
    with store.forwarding(http) as job:
        assert "the store is closed" in eventually(lambda: job.trouble)
        away.rename(ledger)
        store.shared.reopen()
        eventually(lambda: job.trouble is None)
    assert inputs(http.spans) == [1, 2]


def test_stopping_does_not_wait_for_an_answer_and_the_batch_goes_again(store, backend, monkeypatch):
    store.take(*numbered(2))
    asked, released = threading.Event(), threading.Event()
    backend.answer = lambda body: asked.set() or (released.wait(60) and Reply(503))
    with monkeypatch.context() as patch, store.forwarding(backend):
        patch.setattr(forwarder, "DRAIN_SECONDS", 0.01)
        assert asked.wait(60)
    assert backend.requests == []
    released.set()
    backend.answer = lambda body: Reply()
    assert inputs(store.forward(backend)) == [1, 2]


def test_proxy_variables_and_netrc_do_not_touch_loopback(store, backend, monkeypatch, tmp_path):
    store.take(observed("a"))
    (tmp_path / "netrc").write_text("default login dev password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with listening() as proxy:
        for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        assert len(store.forward(backend, forward_token="bl_secret")) == 1
    assert proxy.requests == []
    assert backend.requests[0].headers["authorization"] == "Bearer bl_secret"


def test_the_forwarder_waits_as_long_as_it_is_asked_to(store, http, monkeypatch):
    asked = []
    monkeypatch.setattr(Backoff, "next_pause", lambda _, seconds: asked.append(seconds) or 60)
    store.take(observed("a"))
    http.answer = lambda body: Reply(429, headers=[("Retry-After", "120")])
    with store.forwarding(http):
        assert eventually(lambda: asked) == [120]


@pytest.mark.parametrize(
    "changed",
    [
        {"input_tokens": -1},
        {"cache_read_tokens": 101},
        {"observed_at": 5},
        {"source": "oracle"},
        {"call_key": "x"},
        {"model": "m" * 257},
        {"model": 5},
        {"attributes": "[1]"},
        {"credits": float("nan")},
    ],
    ids=str,
)
def test_a_hub_holds_a_forwarded_observation_to_the_usual_rules(changed):
    attributes = wire.to_attributes(observed("a"))
    with pytest.raises(InvalidRecord):
        wire.from_attributes(attributes | {wire.PREFIX + n: v for n, v in changed.items()})


def test_a_forwarded_observation_cannot_name_its_sender_path_or_arrival():
    claims = {"buddyledger.sender": "dev-02", "buddyledger.path": "/a", "buddyledger.arrival": 1}
    assert wire.from_attributes(
        wire.to_attributes(observed("a")) | claims
    ) == msgspec.structs.replace(observed("a"), forwarded=True)
