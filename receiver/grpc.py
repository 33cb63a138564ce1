"""OTLP over gRPC."""

import asyncio
from typing import Any
from urllib.parse import unquote

import grpc
from google.rpc import error_details_pb2, status_pb2

from buddyledger.model.signals import Signal
from buddyledger.receiver.service import CODES, RETRY_SECONDS, Peer, Refusal, Service
from buddyledger.sdk.jsontext import MAX_RECORD_BYTES

_SERVICES: dict[Signal, str] = {
    "traces": "trace.v1.TraceService",
    "metrics": "metrics.v1.MetricsService",
    "logs": "logs.v1.LogsService",
}
_STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}


def create_server(service: Service, port: int) -> grpc.aio.Server:
    """The caller binds it to `port`. gRPC does not tell a handler which port was called."""
    options = [
        ("grpc.max_receive_message_length", MAX_RECORD_BYTES),
        # Otherwise a second sidecar would share the port and get half of the exports.
        ("grpc.so_reuseport", 0),
        ("grpc.max_concurrent_streams", 16),
        ("grpc.max_connection_idle_ms", 300_000),
        ("grpc.server_handshake_timeout_ms", 30_000),
    ]
    handlers = [
        grpc.method_handlers_generic_handler(
            f"opentelemetry.proto.collector.{name}", {"Export": _handler(service, signal, port)}
        )
        for signal, name in _SERVICES.items()
    ]
    return grpc.aio.server(handlers=handlers, options=options)


def _handler(service: Service, signal: Signal, port: int) -> "grpc.RpcMethodHandler[Any, Any]":
    # Declared as a stream, which is the same on the wire, so the token is checked before the
    # message is read.
    async def export(_: object, context: Any) -> bytes:
        host, _, source_port = unquote(context.peer()).partition(":")[2].rpartition(":")
        metadata = dict(context.invocation_metadata() or ())
        peer = Peer(host.strip("[]"), int(source_port), port, metadata)
        try:
            origin = service.admit(metadata.get("authorization"), peer)
            body = await context.read()
            if not isinstance(body, bytes):
                # gRPC has refused the message for its size, or the client is gone.
                raise asyncio.CancelledError
            with service.room() as hold:
                hold(len(body))
                return (await service.export(signal, body, "protobuf", origin)).SerializeToString()
        except Refusal as refusal:
            service.count("refused", 1)
            await _abort(context, refusal)
            raise

    return grpc.stream_unary_rpc_method_handler(export)


async def _abort(context: Any, refusal: Refusal) -> None:
    status = status_pb2.Status(code=CODES[refusal.reason].grpc, message=str(refusal))
    if refusal.reason == "unavailable":
        retry = error_details_pb2.RetryInfo()
        retry.retry_delay.FromSeconds(RETRY_SECONDS)
        status.details.add().Pack(retry)
    details = (("grpc-status-details-bin", status.SerializeToString()),)
    await context.abort(_STATUS_CODES[status.code], status.message, details)
