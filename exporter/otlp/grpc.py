"""Exporting over OTLP/gRPC, with the official encoder and the protocol's own stub.

The official exporter does not expose the response, which says what was rejected and how long to
wait.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub
from opentelemetry.sdk.trace import ReadableSpan

from buddyledger.exporter.otlp.destination import Destination
from buddyledger.exporter.otlp.result import (
    BAD_TOKEN,
    TIMEOUT_SECONDS,
    UNTRUSTED,
    ExportResult,
    read_success,
)
from buddyledger.internal.addresses import host_and_port, is_loopback


class GrpcTransport:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._roots = Path(destination.ca).read_bytes() if destination.ca else None
        self._channel = self._open()

    def send(self, spans: Sequence[ReadableSpan]) -> ExportResult:
        stub = TraceServiceStub(self._channel)  # type: ignore[no-untyped-call]
        metadata = tuple(self._destination.headers.items())
        try:
            return read_success(stub.Export(encode_spans(spans), TIMEOUT_SECONDS, metadata))
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                # A channel that failed to connect has its own back-off, of up to two minutes.
                self._channel.close()
                self._channel = self._open()
            return _read_error(error)

    def close(self) -> None:
        self._channel.close()

    def _open(self) -> grpc.Channel:
        """A new channel, which connects only when it is first used."""
        destination = self._destination
        target = host_and_port(destination.host, destination.port)
        options = (
            ("grpc.enable_http_proxy", int(not is_loopback(destination.host))),
            # A shared pool would carry the back-off over to the next channel.
            ("grpc.use_local_subchannel_pool", 1),
        )
        if not destination.secure:
            return grpc.insecure_channel(target, options, grpc.Compression.Gzip)
        credentials = grpc.ssl_channel_credentials(self._roots)
        return grpc.secure_channel(target, credentials, options, grpc.Compression.Gzip)


def _read_error(error: Any) -> ExportResult:
    code, codes = error.code(), grpc.StatusCode
    detail = error.details() or ""
    if code in (codes.UNAUTHENTICATED, codes.PERMISSION_DENIED):
        detail = BAD_TOKEN
    elif code == codes.UNAVAILABLE and "handshake" in detail.lower():
        detail = UNTRUSTED
    # RESOURCE_EXHAUSTED also stands for a quota, which is no fault of the batch.
    too_large = code == codes.RESOURCE_EXHAUSTED and "larger than max" in detail
    blames_batch = too_large or code == codes.INVALID_ARGUMENT
    return ExportResult(
        False, f"{code.name}, {detail}", blames_batch=blames_batch, wait_seconds=_retry_delay(error)
    )


def _retry_delay(error: Any) -> float:
    """RetryInfo is among the status's details. Some servers give it a trailer of its own."""
    trailers, retry = dict(error.trailing_metadata() or ()), RetryInfo()
    with suppress(DecodeError):
        retry.ParseFromString(trailers.get("google.rpc.retryinfo-bin", b""))
        for detail in Status.FromString(trailers.get("grpc-status-details-bin", b"")).details:
            detail.Unpack(retry)  # It passes over details of other types.
    return max(float(retry.retry_delay.seconds + retry.retry_delay.nanos / 1e9), 0)
