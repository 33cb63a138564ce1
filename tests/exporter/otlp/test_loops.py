"""What a sidecar forwards may come back to it through a Collector."""

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from buddyledger.model.keys import turn_key
from buddyledger.receiver.exports import Origin, read_export
from support.forwarding import hurried_store
from support.local import READERS
from support.observations import observed
from support.otlp_backend import listening

STATE = "SELECT count(*), sum(claimed_tokens), (FROM last_arrival) FROM calls"


def without_own_attributes(body):
    request = ExportTraceServiceRequest.FromString(body)
    for group in request.resource_spans:
        for span in (span for scope in group.scope_spans for span in scope.spans):
            kept = [a for a in span.attributes if not a.key.startswith("buddyledger.")]
            span.ClearField("attributes")
            span.attributes.extend(kept)
    return request.SerializeToString()


@pytest.mark.parametrize(
    ("mode", "collector", "origin"),
    [
        ("calls", bytes, Origin("m")),
        ("calls", without_own_attributes, Origin(None, "relay", "relay")),
        ("observations", bytes, Origin("m")),
    ],
)
def test_it_adds_nothing(tmp_path, monkeypatch, mode, collector, origin):
    turn = observed("turn", 900, 90, source="ide", grain="turn", turn_id="t")
    turn.call_key = turn_key("t")
    with hurried_store(tmp_path, monkeypatch) as store, listening() as backend:
        store.take(observed("a", turn_id="t"), observed("title", 7, source="trace"), turn.seal())
        before = store.shared.main.db.execute(STATE).fetchall()
        assert len(store.forward(backend, forward_mode=mode, user="dev-01")) == 3
        for request in backend.requests:
            export = read_export(collector(request.body), "protobuf", origin, READERS)
            assert len(export.batch.observations) == 3
            store.pipeline.take(export.batch)
        assert store.shared.main.db.execute(STATE).fetchall() == before
        assert store.forward(backend, forward_mode=mode) == []
