"""What the sidecar reports about itself, and only to the endpoint in its own settings."""

from collections.abc import Sequence

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar import ports
from buddyledger.app.sidecar.intake import Intake
from buddyledger.app.sidecar.jobs import Job
from buddyledger.exporter.otlp.destination import Destination, read_destination, refuse_loop
from buddyledger.internal.instruments import Counter, Instrument
from buddyledger.store.machine import machine_id


def create(settings: Settings, instruments: Sequence[Instrument], intake: Intake) -> Job | None:
    destination = destination_of(settings)
    if destination is None:
        return None
    from buddyledger.exporter.otlp.metrics import Metrics

    metrics = Metrics(destination, machine_id(settings.folder))
    for instrument in instruments:
        if isinstance(instrument, Counter):
            metrics.counter(*instrument)
        else:
            metrics.gauge(*instrument)
    intake.on_commit = metrics.timer(
        "buddyledger.commit.duration", "The commit that an export waits for."
    )
    return metrics


def destination_of(settings: Settings) -> Destination | None:
    if not settings.telemetry_endpoint:
        return None
    destination = read_destination("telemetry_endpoint", settings.telemetry_endpoint)
    refuse_loop("telemetry_endpoint", destination, ports.addresses(settings).values())
    return destination
