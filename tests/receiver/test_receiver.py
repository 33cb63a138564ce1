"""An OTLP server's duties, against one running sidecar."""

import gzip
import json
import socket

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2, logs_service_pb2_grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from support.log_exports import api_request, logs, send
from support.product import CANARY, Product, eventually, free_port
from support.samples import export, line, long_id, stream_span, write_transcript

PROTOBUF = {"Content-Type": "application/x-protobuf"}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("served"))
    with product.serving() as sidecar:
        yield product, sidecar
        assert not product.leaks()


def stored(product, name, columns="input_tokens, output_tokens"):
    return product.rows(f"SELECT {columns} FROM calls WHERE request_id = '{long_id(name)}'")


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_the_official_exporters_deliver(served, protocol, compressed):
    product, sidecar = served
    if protocol == "http":
        compression = Compression.Gzip if compressed else Compression.NoCompression
        exporter = HttpExporter(f"{sidecar.url}/v1/traces", compression=compression)
    else:
        compression = grpc.Compression.Gzip if compressed else grpc.Compression.NoCompression
        exporter = GrpcExporter(f"127.0.0.1:{sidecar.grpc_port}", True, compression=compression)
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    name = f"{protocol} {compressed}"
    values = {"request.id": long_id(name), "input.value": CANARY * 500_000}  # Over gRPC's 4 MiB.
    values |= {"gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 2}
    provider.get_tracer("test").start_span("codebuddy_code.model_stream", attributes=values).end()
    provider.shutdown()
    assert stored(product, name) == [(7, 2)]


def test_gzip_may_come_chunked_and_in_several_members(served):
    product, sidecar = served
    body = json.dumps(export(stream_span("chunked", 5, 1))).encode()
    packed = gzip.compress(body[:100]) + gzip.compress(body[100:])
    chunks = (packed[start : start + 7] for start in range(0, len(packed), 7))
    assert sidecar.post(chunks, {"Content-Encoding": "gzip"}).status == 200
    assert stored(product, "chunked") == [(5, 1)]


def test_json_is_taken_as_the_collector_takes_it(served):
    product, sidecar = served
    span = stream_span("lenient", 5, 1, status={"code": "STATUS_CODE_ERROR"}, future={"a": [1]})
    span["traceId"] = span["traceId"].upper()
    span["endTimeUnixNano"] = int(span["endTimeUnixNano"])
    text = json.dumps(export(span)).replace('"intValue": 5', '"intValue": "5"')
    for camel, snake in {"resourceSpans": "resource_spans", "intValue": "int_value"}.items():
        text = text.replace(camel, snake)
    reply = sidecar.post(text.encode(), {"Content-Type": "application/json; charset=utf-8"})
    assert (reply.status, reply.json()) == (200, {})
    assert stored(product, "lenient", "input_tokens, status") == [(5, "error")]


def test_a_bad_span_is_a_partial_success_and_an_uninteresting_one_is_not(served):
    product, sidecar = served
    spans = [stream_span("bad", -1, 1), stream_span("odd", 1, 1, attributes=CANARY), 17]
    spans += [stream_span("dull") | {"name": "run-interceptors"}, stream_span("good", 5, 1)]
    for _ in range(2):
        partial = sidecar.post(export(*spans)).json()["partialSuccess"]
    assert partial["rejectedSpans"] == "3"
    assert "gen_ai.usage.input_tokens" in partial["errorMessage"]
    assert stored(product, "good") == [(5, 1)]
    assert product.rows("SELECT count(*) FROM diagnostics") == [(3,)]


@pytest.mark.parametrize(
    ("method", "body", "headers", "status"),
    [
        ("POST", b"", {}, 200),
        ("POST", b"{}", {}, 200),
        ("POST", b"", PROTOBUF, 200),
        ("GET", None, {}, 405),
        ("OPTIONS", None, {"Origin": "https://example.com"}, 405),
        ("POST", b"{}", {"Content-Type": "text/plain"}, 415),
        ("POST", b"{}", {"Content-Encoding": "br"}, 415),
        ("POST", b'{"resourceSpans": [' + CANARY.encode(), {}, 400),
        ("POST", b"[]", {}, 400),
        ("POST", b"\x0a\xff", PROTOBUF, 400),
        ("POST", b"{}", {"Content-Encoding": "gzip"}, 400),
        ("POST", gzip.compress(b"{}", mtime=0)[:-4], {"Content-Encoding": "gzip"}, 400),
    ],
)
def test_each_request_gets_its_status_in_its_own_type(served, method, body, headers, status):
    headers = {"Content-Type": "application/json"} | headers
    reply = served[1].request(method, "/v1/traces", body, headers)
    assert reply.status == status
    assert "Access-Control-Allow-Origin" not in reply.headers
    assert CANARY.encode() not in reply.body
    if status != 200:
        binary = headers["Content-Type"] == PROTOBUF["Content-Type"]
        assert Status.FromString(reply.body).message if binary else reply.json()["message"]


def test_metrics_and_logs_of_no_interest_succeed_without_a_warning(served):
    _, sidecar = served
    metrics = metrics_service_pb2.ExportMetricsServiceRequest()
    points = metrics.resource_metrics.add().scope_metrics.add().metrics.add().sum.data_points
    points.add(as_int=1), points.add(as_int=2)
    reply = sidecar.request("POST", "/v1/metrics", metrics.SerializeToString(), PROTOBUF)
    answer = metrics_service_pb2.ExportMetricsServiceResponse.FromString(reply.body)
    assert reply.status == 200 and not answer.HasField("partial_success")
    body = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [{}, {}, {}]}]}]})
    reply = sidecar.request("POST", "/v1/logs", body, {"Content-Type": "application/json"})
    assert (reply.status, reply.json()) == (200, {})
    logs = logs_service_pb2.ExportLogsServiceRequest()
    logs.resource_logs.add().scope_logs.add().log_records.add()
    with grpc.insecure_channel(f"127.0.0.1:{sidecar.grpc_port}") as channel:
        answer = logs_service_pb2_grpc.LogsServiceStub(channel).Export(logs)
        assert not answer.HasField("partial_success")
        method = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
        with pytest.raises(grpc.RpcError) as refusal:
            channel.unary_unary(method)(b"\x0a\xff")
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_the_sidecar_follows_files_and_a_late_line_revises_a_call(served):
    product, sidecar = served
    sidecar.post(export(stream_span("late")))
    assert stored(product, "late") == [(None, None)]
    write_transcript(product.home, [line("late", 9, 3)])
    eventually(lambda: stored(product, "late", "input_tokens, first_token_ms") == [(9, 200)])


def test_commands_work_while_it_runs_and_a_second_sidecar_is_refused(served):
    product, _ = served
    write_transcript(product.root, [line("elsewhere", 4, 2)], root="other")
    assert "1 new observation" in product.run("scan", "--codebuddy-roots", product.root / "other")
    product.run("import", "-", stdin=json.dumps(export(stream_span("piped", 3, 1))).encode())
    assert stored(product, "elsewhere") + stored(product, "piped") == [(4, 2), (3, 1)]
    assert "Nothing changed" in product.run("rebuild")
    assert "The sidecar is up" in product.attempt("doctor").stdout
    assert "already running" in product.refusal("serve")


@pytest.mark.parametrize("taken", ["--http-port", "--grpc-port"])
def test_a_taken_port_is_a_clear_error(product, taken):
    with socket.create_server(("127.0.0.1", 0)) as other:
        ports = {"--http-port": free_port(), "--grpc-port": free_port()}
        ports[taken] = other.getsockname()[1]
        refusal = product.refusal("serve", *(f"{flag}={port}" for flag, port in ports.items()))
    assert f"127.0.0.1:{ports[taken]}" in refusal
    assert taken in refusal


def test_what_was_acknowledged_survives_a_kill(product):
    sidecar = product.start()
    assert sidecar.post(export(stream_span("a", 5, 1))).status == 200
    sidecar.kill()
    assert stored(product, "a") == [(5, 1)]


@pytest.mark.parametrize("route", ["json", "protobuf", "grpc"])
def test_a_bad_log_record_is_rejected_alone(served, route):
    timeless = api_request("bad", 1, 1) | {"timeUnixNano": "0"}
    assert send(served[1], logs(timeless, api_request(route, 5, 2), {}), route) == 1
    query = f"SELECT input_tokens, sources FROM calls WHERE request_id = '{long_id(route)}'"
    assert served[0].rows(query) == [(5, "log")]
