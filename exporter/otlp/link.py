"""One attempt to send, over the destination's protocol. Repeating is left to the caller."""

from collections.abc import Sequence
from typing import Protocol

from opentelemetry.sdk.trace import ReadableSpan

from buddyledger.exporter.otlp.destination import Destination
from buddyledger.exporter.otlp.http import HttpTransport
from buddyledger.exporter.otlp.result import ExportResult, fit_to_show


class Transport(Protocol):
    def send(self, spans: Sequence[ReadableSpan]) -> ExportResult: ...

    def close(self) -> None: ...


class Link:
    def __init__(self, destination: Destination) -> None:
        self._token = destination.token
        self._transport: Transport
        if destination.protocol == "grpc":
            from buddyledger.exporter.otlp.grpc import GrpcTransport  # grpcio may be absent.

            self._transport = GrpcTransport(destination)
        else:
            self._transport = HttpTransport(destination)

    def send(self, spans: Sequence[ReadableSpan]) -> ExportResult:
        result = self._transport.send(spans)
        reason = result.reason.replace(self._token, "...") if self._token else result.reason
        return result._replace(reason=fit_to_show(reason))

    def close(self) -> None:
        self._transport.close()
