"""The files of deploy/collector in a real OpenTelemetry Collector. Run `.ci/collector`."""

import json
from collections import Counter
from itertools import cycle
from typing import NamedTuple

import grpc
import msgspec
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from buddyledger.clients.codebuddy.dialects import CLIENT_SPAN_WITH_CACHE
from buddyledger.dedupe.repeats import fold
from buddyledger.receiver.exports import Origin, read_export
from buddyledger.store.published.reader import open_published
from support import clients, log_exports, samples
from support import recordings as recorded
from support.collector import TEAM_TOKEN, Collector
from support.forwarding import hurried_store
from support.hub import Certificate, grpc_status, token_for
from support.local import READERS
from support.observations import observed
from support.otlp_backend import listening
from support.product import CANARY, Product, eventually, free_port
from support.provider_shapes import ADVISED, completion, message, openai_usage

pytestmark = pytest.mark.collector

SERVICES = {
    "traces": ("trace.v1.TraceService", ExportTraceServiceRequest),
    "logs": ("logs.v1.LogsService", ExportLogsServiceRequest),
    "metrics": ("metrics.v1.MetricsService", ExportMetricsServiceRequest),
}
INPUTS = "SELECT input_tokens FROM calls ORDER BY 1"


class Export(NamedTuple):
    body: bytes
    signal: str = "traces"
    encoding: str = "json"

    @classmethod
    def of(cls, path):
        """CodeBuddy's files name no signal."""
        signal = path.name.split(".")[1]
        encoding = "json" if path.suffix == ".json" else "protobuf"
        return cls(path.read_bytes(), signal if signal in SERVICES else "traces", encoding)

    def read(self):
        return read_export(self.body, self.encoding, Origin(), READERS, self.signal)

    def over_http(self, collector):
        reply = log_exports.post(collector, self.body, self.encoding, self.signal)
        assert reply.status == 200, reply

    def over_grpc(self, collector):
        service, kind = SERVICES[self.signal]
        body = self.body
        if self.encoding == "json":
            # CodeBuddy cuts text within a character, which protobuf cannot hold.
            body = json.dumps(json.loads(body), ensure_ascii=False).encode(errors="replace")
            body = log_exports.as_message(json.loads(body), kind).SerializeToString()
        address, options = f"127.0.0.1:{collector.grpc_port}", [("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(address, options) as channel:
            channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")(body)


def spans(*items, **resource):
    return Export(json.dumps(samples.export(*items, resource=resource)).encode())


def log_records(*items):
    return Export(json.dumps(log_exports.logs(*items)).encode(), "logs")


def received(backend):
    return [Export(r.body, r.path.removeprefix("/v1/"), "protobuf") for r in list(backend.requests)]


def observations(exports):
    return Counter(msgspec.json.encode(o) for e in exports for o in e.read().batch.observations)


def published(product, query):
    with open_published(product.data / "published", ["team"]) as db:
        return db.execute(query).fetchall()


def assert_passed_on_without_content(tmp_path, exports, send):
    """The sidecar would read the same as without it. Returns the other back end's spans."""
    items = Counter()
    for export in exports:
        items[export.signal] += export.read().items
    with listening() as sidecar, listening() as other:
        port = int(sidecar.url.rpartition(":")[2])
        with Collector(tmp_path, port, TRACES_ENDPOINT=other.url).running() as collector:
            for export in exports:
                send(export, collector)
            traces = sum(export.signal == "traces" for export in exports)
            eventually(lambda: len(other.requests) == traces)
            eventually(lambda: len(sidecar.requests) == sum(e.signal != "metrics" for e in exports))
    assert sum(export.read().items for export in received(sidecar)) == items.total()
    assert observations(received(sidecar)) == observations(exports) != Counter()
    assert len(other.spans) == items["traces"]
    assert any(CANARY.encode() in export.body for export in exports)
    for left in (collector.on_disk(), *(e.body for e in received(sidecar) + received(other))):
        assert CANARY.encode() not in left
    return other.spans


@pytest.fixture(scope="module")
def codebuddy_runs(recordings, tmp_path_factory):
    later = (f"recordings-{version}" for version in ("2.191.1", "2.192.0"))
    return recordings + [r for n in later for r in recorded.unpack(tmp_path_factory.mktemp(n), n)]


@pytest.fixture(scope="module")
def other_runs(agent_runs):
    return [run for runs in agent_runs.values() for run in runs]


@pytest.fixture(scope="module")
def exports(codebuddy_runs, other_runs):
    runs = codebuddy_runs + other_runs
    return [Export.of(path) for run in runs for path in sorted(run.glob("otlp/*"))]


@pytest.mark.parametrize("send", [Export.over_http, Export.over_grpc])
def test_every_recording_keeps_all_that_is_read_and_no_content(tmp_path, exports, send):
    elsewhere = str(assert_passed_on_without_content(tmp_path, exports, send))
    assert "gen_ai.usage.input_tokens" in elsewhere
    assert "demo-app" not in elsewhere and "user.email" not in elsewhere


def test_so_do_the_shapes_that_no_recording_has(tmp_path):
    chat = {"gen_ai.operation.name": "chat", "gen_ai.response.model": "main"}
    counts = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}
    named, content = {"id": samples.long_id("a")}, {"content": CANARY}
    outputs = [
        *(message(ADVISED, **content), named | content | {"model": "m", "usage": {}}),
        *({"llm_output": named | content} | content, {"id": CANARY}, [CANARY]),
        {"model": "a car", "usage": CANARY},
        completion(openai_usage(100, 10), service_tier="flex", **content),
        content | {"object": "response", "model": "m", "usage": {}, "service_tier": "flex"},
    ]
    metadata = [{"anthropic": {"usage": ADVISED} | content} | content, content]
    metadata.append({"openai": {"serviceTier": "flex"} | content})
    metadata.append({"openai": {"serviceTier": "flex"} | content})
    usage_names = sorted(CLIENT_SPAN_WITH_CACHE._keys)
    cases = [
        chat | counts | {"openai.response.service_tier": "flex", "buddyledger.searches": 2},
        *(chat | counts | {"output.value": text} for text in (*map(json.dumps, outputs), CANARY)),
        *(chat | counts | {"ai.response.providerMetadata": json.dumps(m)} for m in metadata),
        *(chat | {name: 5} for name in usage_names),
        *(chat | counts | {name: 5} for name in usage_names),
        counts | {"gen_ai.request.model": "m", "gen_ai.agent.description": CANARY},
    ]
    hidden = {"attributes": samples.attributes(content)}
    ids = {"traceId": samples.long_id("link"), "spanId": samples.long_id("link")[:16]}
    parts = {"links": [ids | hidden], "events": [{"name": f"said {CANARY}"} | hidden]}
    parts["status"] = {"code": 2, "message": CANARY}
    scoped = samples.export(samples.span("chat", "scoped", chat | counts, **parts))
    scoped["resourceSpans"][0]["scopeSpans"][0]["scope"] = {"name": "a library"} | hidden
    exports = [
        spans(*(samples.span("chat", n, values) for n, values in enumerate(cases)), note=CANARY),
        Export(json.dumps(scoped).encode()),
        log_records(log_exports.api_request("a", 5, 1), {"body": {"stringValue": CANARY}}),
    ]
    assert_passed_on_without_content(tmp_path, exports, Export.over_http)


def test_a_sidecar_behind_it_has_what_was_billed(product, exports, codebuddy_runs, other_runs):
    recorded.copy_files(codebuddy_runs, product.home)
    clients.write_files(clients.home_files(other_runs), product.home)
    product.run("scan")
    sent = len(fold([o for export in exports for o in export.read().batch.observations]))
    arrived = "SELECT count(*) FROM observations WHERE source IN ('span', 'log')"
    with product.serving() as sidecar, Collector(product.root, sidecar.http_port).running() as ours:
        for export, send in zip(exports, cycle((Export.over_http, Export.over_grpc))):
            send(export, ours)
        eventually(lambda: published(product, arrived) == [(sent,)])
    whole = "output_tokens IS NOT NULL AND grain = 'call' AND coalesce(status, 'ok') = 'ok'"
    billed = recorded.knowable(codebuddy_runs)
    billed += recorded.counts(clients.knowable(other_runs, ("files", "otlp")))
    assert recorded.counts(product.sql(f"FROM calls WHERE {whole}")) == billed


def test_what_it_acknowledged_survives_a_stop_and_a_kill_while_the_sidecar_is_down(product):
    port = free_port()
    collector = Collector(product.root, port)
    for number, end in ((1, collector.stop), (2, collector.kill)):
        with collector.running():
            spans(samples.stream_span(number, number, 1)).over_http(collector)
            log_records(log_exports.api_request(f"log {number}", 10 * number, 1)).over_grpc(
                collector
            )
            eventually(lambda: "Will retry" in collector.log)
            end()
    assert samples.long_id(2).encode() in collector.on_disk()
    assert CANARY.encode() not in collector.on_disk()
    with product.serving(http_port=port), collector.running():
        eventually(lambda: published(product, INPUTS) == [(1,), (2,), (10,), (20,)])


def test_the_sidecar_takes_what_its_exporters_compress(product):
    http = ("none", "gzip", "zlib", "deflate", "zstd", "snappy", "x-snappy-framed", "lz4")
    routes = [("http", name) for name in http]
    routes += [("grpc", "none"), ("grpc", "gzip")]  # The gRPC library refuses any other.
    with product.serving() as sidecar:
        targets = {
            "http": {"endpoint": sidecar.url},
            "grpc": {"endpoint": f"127.0.0.1:{sidecar.grpc_port}", "tls": {"insecure": True}},
        }
        # Without a queue, the sender gets the sidecar's answer to each of them.
        direct = {"sending_queue": {"enabled": False}, "retry_on_failure": {"enabled": False}}
        exporters = {
            f"otlp_{protocol}/{name}": targets[protocol] | direct | {"compression": name}
            for protocol, name in routes
        }
        pipeline = {"processors": [], "exporters": list(exporters)}
        more = {"exporters": exporters, "service": {"pipelines": {"traces/buddyledger": pipeline}}}
        with Collector(product.root, more=more).running() as collector:
            for size in (1, 3 * 2**20):
                padded = samples.stream_span(size, size, 1, values={"padding": "x" * size})
                spans(padded).over_http(collector)
    assert product.rows(INPUTS) == [(1,), (3 * 2**20,)]


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_it_takes_forwarded_calls_for_another_back_end(tmp_path, monkeypatch, protocol):
    with (
        listening() as other,
        Collector(tmp_path, TRACES_ENDPOINT=other.url).running() as collector,
        hurried_store(tmp_path, monkeypatch) as store,
    ):
        store.take(observed("a", 100, credits=0.5))
        url = f"http://127.0.0.1:{getattr(collector, f'{protocol}_port')}"
        with store.forwarding(other, forward=url, forward_protocol=protocol, forward_mode="calls"):
            (span,) = eventually(lambda: other.spans)
    assert (span["gen_ai.usage.input_tokens"], span["buddyledger.credits"]) == (100, 0.5)
    assert span["gen_ai.provider.name"] == "codebuddy"


def test_a_teams_collector_relays_sidecars_and_clients_in_their_own_names(tmp_path):
    hub, certificate = Product(tmp_path / "hub"), Certificate(tmp_path)
    relay_token = token_for(hub, "collector", "relay")
    with (
        hub.serving(*certificate.flags, tls=certificate.trust) as server,
        Collector.for_team(tmp_path, server.url, relay_token, certificate).running() as collector,
    ):
        for number, (user, protocol) in enumerate((("ana", "http"), ("bo", "grpc")), 1):
            developer = Product(tmp_path / user)
            developer.configure(f"""
                forward = "https://127.0.0.1:{getattr(collector, f"{protocol}_port")}"
                forward_protocol = "{protocol}"
                forward_token = "{TEAM_TOKEN}"
                forward_ca = '{certificate.ca}'
                user = "{user}"
                attributes = {{ team = "core" }}
            """)
            samples.write_transcript(developer.home, [samples.line(user, number)])
            with developer.serving():
                eventually(lambda: (number,) in published(hub, INPUTS))  # noqa: B023
        stranger = spans(samples.stream_span("stranger", 99, 1)).body
        assert [collector.post(stranger, token=t).status for t in (None, "wrong")] == [401, 401]
        assert grpc_status(collector, ca=certificate.ca) == "UNAUTHENTICATED"
        own = spans(samples.stream_span("cy", 3, 1), **{"user.id": "cy", "team": "search"})
        assert collector.post(own.body, token=TEAM_TOKEN).status == 200
        eventually(lambda: (3,) in published(hub, INPUTS))
    calls = hub.rows("SELECT input_tokens, user_id, team FROM calls ORDER BY 1")
    assert calls == [(1, "ana", "core"), (2, "bo", "core"), (3, "cy", "search")]
    assert hub.rows("SELECT DISTINCT incomplete FROM contacts") == [(False,)]
    assert CANARY.encode() not in collector.on_disk()
