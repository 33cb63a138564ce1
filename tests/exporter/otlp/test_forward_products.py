"""Other coding agents are forwarded only when a setting names them."""

import pytest

from buddyledger.app.config import loading
from buddyledger.model.counts import Counts
from buddyledger.model.errors import UserError
from buddyledger.model.keys import key_of
from buddyledger.model.records import RESPONSE_IDS, Observation
from buddyledger.store.migrations import format2
from support.forwarding import hurried_store
from support.observations import observed
from support.otlp_backend import listening
from support.samples import START

AGENTS = ("claude-code", "codex", "gemini-cli", "qwen-code")
INPUTS = {"observations": "buddyledger.input_tokens", "calls": "gen_ai.usage.input_tokens"}


@pytest.fixture
def store(tmp_path, monkeypatch):
    with hurried_store(tmp_path, monkeypatch) as opened:
        yield opened


@pytest.fixture(params=INPUTS)
def mode(request):
    return request.param


@pytest.fixture
def backend():
    with listening() as running:
        yield running


@pytest.fixture
def forward(store, backend, mode):
    """Drain the store with these products named, and return the inputs that went."""

    def drain(*products):
        spans = store.forward(backend, forward_mode=mode, forward_products=products)
        return sorted(span[INPUTS[mode]] for span in spans)

    return drain


def by_agent(product, input_tokens, **fields):
    return observed(input_tokens, input_tokens, client=product, product=product, **fields)


def by_gateway(name, input_tokens):
    fields = {"client": None, "product": "gateway", "format": "gateway", "id_kind": RESPONSE_IDS}
    return observed(name, input_tokens, source="span", **fields)


def test_they_stay_behind_until_named_and_then_go_from_the_start(store, forward, mode):
    store.take(*(by_agent(product, n) for n, product in enumerate(AGENTS, 1)))
    store.take(observed("a", 10), observed("b", 20, product="workbuddy"), by_gateway("c", 30))
    assert forward() == [10, 20, 30]
    store.take(by_agent("codex", 5))
    assert forward() == []
    # A hub ignores a repeated observation, but another back end would count a call again.
    again = [10, 20, 30] if mode == "observations" else []
    assert forward("codex") == [2, 5, *again]
    assert forward("codex") == []
    store.take(by_agent("codex", 6))
    assert forward() == []


def test_a_gateways_report_of_such_a_call_goes_as_it_came(store, backend, forward, mode):
    private = {"session_id": "private-session", "project": "private-project"}
    for n, name in enumerate(("by id", "by counts"), 1):
        agent = by_agent("qwen-code", n, id_kind=RESPONSE_IDS if n == 1 else None, **private)
        store.take(agent, by_gateway(n if name == "by id" else name, n))
    assert store.shared.main.db.sql("SELECT product FROM calls").fetchall() == [("qwen-code",)] * 2
    assert forward() == [1, 2]
    assert "private" not in str(backend.spans) and "qwen" not in str(backend.spans)
    assert forward("qwen-code") == ([] if mode == "calls" else [1, 1, 2, 2])


def test_their_spans_that_the_first_release_stored_stay_behind_too(store, forward):
    span = Observation("span", key_of("old"), START, Counts(7, 3), product="claude-code")
    span.span = f"{'a' * 32}/{'b' * 16} inference"
    store.take(format2.upgrade(span))
    assert forward() == []
    assert forward("claude-code") == [7]


def test_a_product_that_is_switched_off_stays_behind_although_named(store, forward):
    store.take(by_agent("codex", 1))
    store.switch_off(products=("codex",))
    assert forward("codex") == []
    store.switch_off()
    assert forward("codex") == [1]


@pytest.mark.parametrize("setting", ["forward_products", "disabled_products"])
def test_a_misspelt_product_is_refused(product, setting):
    with pytest.raises(UserError, match=f"{setting}: 'claude' is none of .*claude-code"):
        loading.load({"config": str(product.config), setting: "codex,claude"})
