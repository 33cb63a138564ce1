"""Decoding log records, handing them to their readers, and telling the signals apart."""

import io
import json

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from buddyledger.clients import CLIENTS
from buddyledger.model.errors import InvalidRecord
from buddyledger.pipeline.importing import Importer
from buddyledger.receiver import limits, otlp_json, otlp_protobuf
from buddyledger.receiver.exports import Origin, Readers, read_export
from buddyledger.sdk.client import Client, LogReader
from support.clients import knowable
from support.local import READERS
from support.log_exports import api_request, as_message, logs
from support.samples import START


@pytest.fixture(params=["json", "protobuf"])
def read(request):
    def read_logs(export, readers=READERS):
        as_json = request.param == "json"
        body = json.dumps(export).encode() if as_json else as_message(export).SerializeToString()
        return read_export(body, request.param, Origin(), readers, "logs")

    return read_logs


def test_both_encodings_give_the_same_observations(agent_runs):
    for runs in (agent_runs[client.name] for client in CLIENTS if client.logs):
        bodies = [path.read_bytes() for run in runs[:3] for path in run.glob("otlp/*.logs.json")]
        binary = [as_message(json.loads(body)).SerializeToString() for body in bodies]
        found = [read_export(body, "json", Origin(), READERS, "logs") for body in bodies]
        assert any(export.batch for export in found)
        assert found == [read_export(b, "protobuf", Origin(), READERS, "logs") for b in binary]
        assert set(map(otlp_protobuf.signal_of, binary)) == {"logs"}


def test_a_reader_gets_the_records_that_it_owns_and_a_bad_one_loses_no_other(read):
    seen = []

    def take(record):
        if record.body == "bad":
            raise InvalidRecord("bad_shape", "made up")
        seen.append(record.body)
        return ()

    reader = LogReader(lambda record: record.body != "other", take)
    records = [{"body": {"stringValue": text}} for text in ("1", "other", "bad", "2")]
    export = read(logs(*records), Readers([Client("made-up", logs=reader)]))
    assert (seen, export.items, export.rejected) == (["1", "2"], 4, 1)


def test_a_call_has_the_attributes_of_its_own_resource(read):
    first, second = (logs(api_request(t, 5, 2), resource={"team": t}) for t in "ab")
    first["resourceLogs"] += second["resourceLogs"]
    found = read(first).batch.observations
    assert [o.attributes for o in found] == ['{"team":"a"}', '{"team":"b"}']


def test_a_record_with_too_many_attributes_is_rejected_alone(read):
    crowded = {"attributes": [{"key": "k"}] * (limits.MAX_ATTRIBUTES + 1)}
    export = read(logs(crowded, api_request("good", 5, 2)))
    assert (export.rejected, len(export.batch.observations)) == (1, 1)
    assert export.first_rejection.code == "too_large"


def test_an_export_with_too_many_records_is_refused(read, monkeypatch):
    for decoder in (otlp_json, otlp_protobuf):
        monkeypatch.setattr(decoder, "MAX_ITEMS", 10)
    with pytest.raises(InvalidRecord, match="spans or log records"):
        read(logs(*[{}] * 2000))


@pytest.mark.parametrize("suffix", ["json", "pb"])
def test_one_saved_file_may_hold_all_three_signals(agent_runs, suffix):
    run = next(
        run for run in agent_runs["claude-code"] if any(run.glob(f"otlp/*.metrics.{suffix}"))
    )
    paths = sorted(run.glob(f"otlp/*.{suffix}"))
    signals, bodies = [p.name.split(".")[1] for p in paths], [p.read_bytes() for p in paths]
    assert set(signals) == {"logs", "metrics", "traces"}
    if suffix == "pb":
        assert list(map(otlp_protobuf.signal_of, bodies)) == signals
        data = b"".join(len(body).to_bytes(4) + body for body in bodies)
    else:
        data = b"\n".join(body.strip() for body in bodies)
    importer = Importer("saved", START, None, READERS)
    (batch,) = importer.batches(io.BufferedReader(io.BytesIO(data)))
    billed = [(call["input_tokens"], call["output_tokens"]) for call in knowable([run], ["otlp"])]
    assert [o.counts.totals for o in batch.observations if o.counts.output_tokens] == billed
    assert batch.diagnostics == []


@pytest.mark.parametrize("kind", ["gauge", "sum", "histogram", "exponential_histogram", "summary"])
def test_every_kind_of_metric_is_known_as_one(kind):
    request = ExportMetricsServiceRequest()
    # A name and a description as long as a span's two ids.
    for name, description in (("tokens", ""), ("sixteen.letters.", "8 signs.")):
        metrics = request.resource_metrics.add().scope_metrics.add().metrics
        getattr(metrics.add(name=name, description=description), kind).data_points.add()
    assert otlp_protobuf.signal_of(request.SerializeToString()) == "metrics"
