"""What the sidecar reports about itself, and only to the endpoint in its own settings."""

from collections import Counter

from buddyledger.app.ingest.pipeline import machine_id
from buddyledger.app.settings import Settings
from buddyledger.app.sidecar.intake import Intake
from buddyledger.app.sidecar.jobs import Job
from buddyledger.app.sidecar.worker import Worker
from buddyledger.exporter.otlp.destination import Destination, read_destination, refuse_loop
from buddyledger.receiver.service import Service


def create(
    settings: Settings, service: Service, intake: Intake, worker: Worker, forwarder: Job | None
) -> Job | None:
    destination = destination_of(settings)
    if destination is None:
        return None
    from buddyledger.exporter.otlp.forwarder import Forwarder
    from buddyledger.exporter.otlp.metrics import Metrics

    metrics = Metrics(destination, machine_id(settings.folder))
    received: Counter[tuple[str, str]] = Counter()
    service.count = lambda outcome, items: received.update({(outcome, "otlp"): items})
    metrics.counter(
        "buddyledger.items",
        "Spans and log records accepted or skipped, requests refused, observations stored, "
        "records skipped.",
        ("outcome", "source"),
        lambda: {**received, **worker.counts},
    )
    intake.on_commit = metrics.timer(
        "buddyledger.commit.duration", "The commit that an export waits for."
    )
    metrics.gauge(
        "buddyledger.intake.backlog",
        "{item}",
        "Records acknowledged but not yet reconciled.",
        lambda: intake.committed - intake.settled,
    )
    if isinstance(forwarder, Forwarder):
        metrics.counter(
            "buddyledger.forward.items",
            "Records that the destination took, or refused for good.",
            ("outcome",),
            lambda: {(outcome,): count for outcome, count in dict(forwarder.counts).items()},
        )
        metrics.gauge(
            "buddyledger.forward.backlog",
            "{item}",
            "Observations that forwarding has not reached.",
            lambda: forwarder.backlog,
        )
        metrics.gauge(
            "buddyledger.forward.lag",
            "s",
            "How long there has been something to send.",
            lambda: forwarder.lag_seconds,
        )
    return metrics


def destination_of(settings: Settings) -> Destination | None:
    if not settings.telemetry_endpoint:
        return None
    destination = read_destination("telemetry_endpoint", settings.telemetry_endpoint)
    ports = settings.http_port, settings.grpc_port
    refuse_loop("telemetry_endpoint", destination, settings.host, ports)
    return destination
