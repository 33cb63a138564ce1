from buddyledger.pipeline import pipeline, rebuilding
from support.forwarding import hurried_store
from support.observations import observed
from support.otlp_backend import listening


def test_no_call_goes_and_none_is_passed_over_while_they_are_half_built(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "BATCH_RECORDS", 1)
    with hurried_store(tmp_path, monkeypatch) as store, listening() as backend:
        store.take(observed("a", 1), observed("b", 2))
        rebuilding.begin(store.shared.main, store.settings.policy)
        store.pipeline.advance()
        assert store.forward(backend, forward_mode="calls") == []
        store.pipeline.catch_up()
        assert len(store.forward(backend, forward_mode="calls")) == 2
