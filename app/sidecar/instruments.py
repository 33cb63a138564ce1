"""The figures that the sidecar keeps about itself. They hold no name and no path."""

import collections
from typing import TYPE_CHECKING

from buddyledger.app.sidecar.intake import Intake
from buddyledger.app.sidecar.worker import Worker
from buddyledger.internal.instruments import Counter, Gauge, Instrument
from buddyledger.receiver.service import Service

if TYPE_CHECKING:
    from buddyledger.exporter.otlp.forwarder import Forwarder


def create(
    service: Service, intake: Intake, worker: Worker, forwarder: "Forwarder | None"
) -> list[Instrument]:
    received: collections.Counter[tuple[str, ...]] = collections.Counter()
    service.count = lambda outcome, items: received.update({(outcome, "otlp"): items})
    return [
        Counter(
            "buddyledger.items",
            "Spans and log records accepted or skipped, requests refused, observations stored, "
            "records skipped.",
            ("outcome", "source"),
            lambda: {**received, **worker.counts},
        ),
        Gauge(
            "buddyledger.intake.backlog",
            "{item}",
            "Records acknowledged but not yet reconciled.",
            lambda: intake.committed - intake.settled,
        ),
        *(_of_forwarding(forwarder) if forwarder else []),
    ]


def _of_forwarding(forwarder: "Forwarder") -> list[Instrument]:
    return [
        Counter(
            "buddyledger.forward.items",
            "Records that the destination took, or refused for good.",
            ("outcome",),
            lambda: {(outcome,): count for outcome, count in dict(forwarder.counts).items()},
        ),
        Gauge(
            "buddyledger.forward.backlog",
            "{item}",
            "Observations that forwarding has not reached.",
            lambda: forwarder.backlog,
        ),
        Gauge(
            "buddyledger.forward.lag",
            "s",
            "How long there has been something to send.",
            lambda: forwarder.lag_seconds,
        ),
    ]
