"""The sidecar's own metrics."""

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from buddyledger.exporter.otlp.destination import read_destination
from buddyledger.exporter.otlp.metrics import Metrics
from support import samples
from support.otlp_backend import Reply, listening, values
from support.product import CANARY, eventually


def points(request):
    """Each value under its metric's name and its labels' values. A histogram's is its count."""
    (group,) = ExportMetricsServiceRequest.FromString(request.body).resource_metrics
    found = {}
    for metric in group.scope_metrics[0].metrics:
        for point in getattr(metric, metric.WhichOneof("data")).data_points:
            field = "count" if metric.HasField("histogram") else point.WhichOneof("value")
            labels = [value for _, value in sorted(values(point.attributes).items())]
            found[metric.name.removeprefix("buddyledger."), *labels] = getattr(point, field)
    return values(group.resource.attributes), found


def test_the_sidecar_reports_on_itself_to_its_own_endpoint_only(product):
    samples.write_transcript(product.home, [samples.line("a"), samples.line("bad", -1)])
    spans = [samples.stream_span("b", 1, 1), samples.stream_span("bad", -1, 1)]
    with listening() as collector, listening() as hub, listening() as elsewhere:
        hub.answer = lambda body: Reply(503)
        product.env |= {
            "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": elsewhere.url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"x-key={CANARY}",
            "OTEL_RESOURCE_ATTRIBUTES": f"note={CANARY}",
            "OTEL_SDK_DISABLED": "true",
            "HTTP_PROXY": elsewhere.url,
        }
        product.configure(f"""
            telemetry_endpoint = "{collector.url}"
            forward = "{hub.url}"
            forward_token = "{CANARY}"
        """)
        with product.serving() as sidecar:
            assert sidecar.post(samples.export(*spans)).status == 200
            assert sidecar.post(b"{").status == 400
            eventually(lambda: hub.requests)
            product.run("scan")
    last = collector.requests[-1]
    resource, found = points(last)
    assert found.pop(("forward.lag",)) > 0
    assert found == {
        ("items", "accepted", "otlp"): 1,
        ("items", "skipped", "otlp"): 1,
        ("items", "refused", "otlp"): 1,
        ("items", "skipped", "file"): 1,
        ("items", "stored", "transcript"): 1,
        ("items", "stored", "span"): 1,
        ("commit.duration",): 1,
        ("intake.backlog",): 0,
        ("forward.items", "sent"): 0,
        ("forward.items", "refused"): 0,
        ("forward.backlog",): 2,
    }
    assert resource.keys() == {"service.name", "service.version", "service.instance.id"}
    assert last.path == "/v1/metrics" and CANARY not in str(last)
    assert elsewhere.requests == []


def test_an_endpoint_that_refuses_the_metrics_is_trouble():
    with listening() as collector:
        collector.answer = lambda body: Reply(404)
        metrics = Metrics(read_destination("telemetry_endpoint", collector.url), "machine")
        metrics.gauge("one", "1", "", lambda: 1)
        assert metrics.trouble is None
        metrics.stop()
    assert "HTTP 404" in metrics.trouble
