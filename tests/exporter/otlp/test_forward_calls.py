"""Forwarding calls: each settled call goes once, as a GenAI span."""

import pytest

from buddyledger.app.sidecar.forwarding import restrict
from buddyledger.exporter.otlp import queues
from buddyledger.exporter.otlp.queues import Bookmark, CallQueue, Head
from buddyledger.model.counts import Counts
from buddyledger.model.policy import Policy
from buddyledger.receiver.exports import Origin, read_export
from support.forwarding import hurried_store
from support.local import READERS, rebuild
from support.observations import observed
from support.otlp_backend import Reply, listening, spans_in
from support.samples import START, long_id


@pytest.fixture
def store(tmp_path, monkeypatch):
    with hurried_store(tmp_path, monkeypatch) as opened:
        yield opened


@pytest.fixture
def backend():
    with listening() as running:
        yield running


@pytest.fixture
def forward(store, backend):
    """Drain the store, and return the inputs of the calls that went."""

    def drain():
        spans = store.forward(backend, forward_mode="calls")
        return [span.get("gen_ai.usage.input_tokens") for span in spans]

    return drain


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_call_is_a_standard_genai_span(store, protocol):
    counts = Counts(100, 10, cache_read_tokens=60, cache_write_tokens=20, reasoning_tokens=4)
    timing = {"started_at": START, "ended_at": START + 900, "first_token_ms": 250, "status": "ok"}
    store.take(
        observed("a", counts=counts, requested_model="auto", session_id="s1", credits=0.5),
        observed("a", source="span", **timing),
    )
    with listening(protocol) as backend:
        settings = {"forward_mode": "calls", "user": "dev-01", "attributes": {"team": "core"}}
        (span,) = store.forward(backend, **settings)
    assert {name: value for name, value in span.items() if name.startswith("gen_ai")} == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "codebuddy",
        "gen_ai.request.model": "auto",
        "gen_ai.response.model": "hy3",
        "gen_ai.response.id": long_id("a"),
        "gen_ai.response.time_to_first_chunk": 0.25,
        "gen_ai.conversation.id": "s1",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
        "gen_ai.usage.cache_read.input_tokens": 60,
        "gen_ai.usage.cache_write.input_tokens": 20,
        "gen_ai.usage.reasoning.output_tokens": 4,
    }
    assert (span["name"], span["user.id"], span["buddyledger.credits"]) == (
        "chat auto",
        "dev-01",
        0.5,
    )
    assert span["times"] == (START * 10**6, (START + 900) * 10**6)
    assert span["resource"] == {"service.name": "codebuddy", "team": "core"}
    read_back = read_export(backend.requests[0].body, "protobuf", Origin(), READERS)
    assert [o.counts for o in read_back.batch.observations] == [counts]


def test_the_provider_is_the_stated_one_or_else_the_products(store, backend):
    store.take(
        observed("a", 1, product="claude-code"), observed("b", 2, product="codex", provider="azure")
    )
    spans = store.forward(backend, forward_mode="calls", forward_products=("claude-code", "codex"))
    assert sorted(span["gen_ai.provider.name"] for span in spans) == ["anthropic", "azure"]


def test_a_failed_call_goes_as_an_error_without_counts(store, backend):
    store.take(observed("a", None, None, source="span", status="error"))
    (span,) = store.forward(backend, forward_mode="calls")
    assert (span["status"], span["error.type"]) == (2, "_OTHER")
    assert not any(name.startswith("gen_ai.usage") for name in span)


def test_many_calls_of_one_instant_each_go_once(store, forward):
    store.take(*(observed(n, n) for n in range(1, 1101)))
    assert sorted(forward()) == list(range(1, 1101))
    assert forward() == []


def test_neither_a_revision_nor_a_rebuild_sends_a_call_again(store, forward):
    store.take(observed("a", 1), observed("b", 2, at=1))
    assert forward() == [1, 2]
    store.take(observed("a", 1, source="span"), observed("c", 3))
    rebuild(store.pipeline)
    assert forward() == [3]


def test_a_generation_that_went_alone_does_not_go_again_as_its_call(store, forward):
    store.take(observed("g", source="trace"))
    assert forward() == [100]
    store.take(observed("a", at=900))
    assert forward() == []
    store.switch_off("trace")
    assert forward() == []


def test_a_generation_parted_from_its_call_does_not_go_alone(store, forward):
    store.take(observed("a", at=900))
    assert forward() == [100]
    store.take(observed("g", source="trace"))
    assert forward() == []
    store.switch_off("transcript")
    assert forward() == []


def test_a_generation_that_is_paired_anew_hides_no_call(store, forward):
    store.take(observed("g", source="trace"))
    assert forward() == [100]
    store.take(observed("far", at=5000))
    assert forward() == []
    store.take(observed("near", at=900))
    assert forward() == [100]


def test_a_row_that_is_not_counted_never_goes(store, forward):
    store.take(observed("g", 7, source="trace", product="workbuddy", doubt="unpaired"))
    assert forward() == []
    store.take(observed("a", 7, at=900, product="workbuddy"))
    assert forward() == [7]


def test_the_calls_of_a_source_go_once_it_is_on_again(store, forward):
    store.take(observed("a", 1), observed("b", 2, source="span"))
    store.switch_off("span")
    assert forward() == [1]
    store.switch_off()
    assert forward() == [2]


def test_a_repeat_has_the_same_ids(store, backend, forward):
    store.take(observed("a", 1), observed("b", 2))
    backend.answer = lambda body: Reply(503)
    assert forward() == []
    backend.answer = lambda body: Reply()
    store.take(observed("a", 1, source="span", session_id="s1"))
    assert len(forward()) == 2
    store.resend()
    assert len(forward()) == 2
    ids = {frozenset(span["ids"] for span in spans_in(r.body)) for r in backend.requests}
    assert [len(distinct) for distinct in ids] == [2]


def test_a_call_waits_until_it_is_old_and_has_stopped_changing(store, monkeypatch):
    monkeypatch.setattr(queues, "QUIET_SECONDS", 5)
    ledger, now, bookmark = store.shared.main, START / 1000, Bookmark()
    queue = CallQueue(1, restrict, lambda: now)

    def after(seconds):
        nonlocal now, bookmark
        now += seconds
        sent = []
        while parcel := queue.peek(ledger, Head(ledger.last_arrival(), "", Policy()), bookmark, 10):
            sent += [call.counts.input_tokens for call in parcel.records]
            queue.remove(ledger, parcel)
            bookmark = parcel.bookmark
        return sent

    store.take(observed("old", None, None, source="span", at=-86_400_000), observed("new", 2))
    assert after(0) == after(4) == []
    store.take(observed("old", 1, at=-86_400_000))
    assert after(1) == []
    assert after(5) == [1]
    assert after(580) == []
    assert after(40) == [2]
    assert after(3600) == []
