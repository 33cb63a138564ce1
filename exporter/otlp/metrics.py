"""The sidecar's own metrics, through the OpenTelemetry SDK. They hold no name and no path."""

from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from typing import Any

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource

from buddyledger.exporter.otlp.destination import Destination
from buddyledger.exporter.otlp.http import ListeningSession
from buddyledger.exporter.otlp.result import fit_to_show
from buddyledger.internal.i18n import _

INTERVAL_SECONDS = 30
TIMEOUT_SECONDS = 3
_COMMIT_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    """Sums are cumulative, so an export that fails needs no repeating."""

    def __init__(self, destination: Destination, machine: str) -> None:
        self._url, self._session = destination.url, ListeningSession(destination)
        exporter = OTLPMetricExporter(
            f"{destination.url}/v1/metrics", timeout=TIMEOUT_SECONDS, session=self._session
        )
        # Not `Resource.create`, whose detectors describe the host and the process.
        resource = Resource(
            {
                "service.name": "buddyledger",
                "service.version": version("buddyledger"),
                "service.instance.id": machine,
            }
        )
        reader = PeriodicExportingMetricReader(exporter, INTERVAL_SECONDS * 1000)
        self._provider = MeterProvider([reader], resource, shutdown_on_exit=False)
        self._meter = self._provider.get_meter("buddyledger")

    def counter(
        self,
        name: str,
        about: str,
        labels: tuple[str, ...],
        read: Callable[[], Mapping[Any, int]],
    ) -> None:
        """`read` gives the counts, each under the tuple of its labels' values."""

        def observe(_: CallbackOptions) -> Iterator[Observation]:
            for values, count in read().items():
                yield Observation(count, dict(zip(labels, values, strict=True)))

        self._meter.create_observable_counter(name, [observe], "{item}", about)

    def gauge(self, name: str, unit: str, about: str, read: Callable[[], float]) -> None:
        self._meter.create_observable_gauge(name, [lambda _: [Observation(read())]], unit, about)

    def timer(self, name: str, about: str) -> Callable[[float], None]:
        return self._meter.create_histogram(
            name, "s", about, explicit_bucket_boundaries_advisory=_COMMIT_BUCKETS
        ).record

    @property
    def trouble(self) -> str | None:
        result = self._session.result
        if result is None or result.taken:
            return None
        return _("Cannot send the sidecar's metrics to {url}: {reason}.").format(
            url=self._url, reason=fit_to_show(result.reason)
        )

    def start(self) -> None:
        """The SDK's reader has had its own thread since it was made."""

    def stop(self) -> None:
        """Sends the final figures."""
        self._provider.shutdown((TIMEOUT_SECONDS + 1) * 1000)
