"""OTLP servers on loopback that keep what they are sent, and answer as a test tells them."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

_GRPC_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}


class Reply(NamedTuple):
    status: int = 200
    body: bytes = b""
    headers: tuple = ()


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes  # After decompression.
    status: int


def rejecting(count, message):
    response = traces.ExportTraceServiceResponse()
    response.partial_success.rejected_spans = count
    response.partial_success.error_message = message
    return Reply(body=response.SerializeToString())


def values(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


def spans_in(body):
    """Each span as its attributes, with its name, ids, times and resource beside them."""
    return [
        values(span.attributes)
        | {"name": span.name, "ids": (span.trace_id.hex(), span.span_id.hex())}
        | {"times": (span.start_time_unix_nano, span.end_time_unix_nano)}
        | {"status": span.status.code, "resource": values(group.resource.attributes)}
        for group in traces.ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in group.scope_spans
        for span in scope.spans
    ]


class Backend:
    def __init__(self, protocol):
        self.protocol, self.url = protocol, None
        self.requests = []
        self.answer = lambda body: Reply()

    def take(self, path, headers, body):
        reply = self.answer(body)
        self.requests.append(Received(path, headers, body, reply.status))
        return reply

    @property
    def spans(self):
        """Those that were answered with success."""
        return [span for r in list(self.requests) if r.status == 200 for span in spans_in(r.body)]


@contextmanager
def listening(protocol="http"):
    backend = Backend(protocol)
    with (_grpc_server if protocol == "grpc" else _http_server)(backend) as port:
        backend.url = f"http://127.0.0.1:{port}"
        yield backend


@contextmanager
def _http_server(backend):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Content-Encoding") == "gzip":
                body = gzip.decompress(body)
            headers = {name.lower(): value for name, value in self.headers.items()}
            reply = backend.take(self.path, headers, body)
            self.send_response_only(reply.status)
            for name, value in (*reply.headers, ("Content-Length", len(reply.body))):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

        do_CONNECT = do_POST  # So that it also notices being used as a proxy.

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def _grpc_server(backend):
    def export(body, context):
        reply = backend.take("Export", dict(context.invocation_metadata()), body)
        if reply.status != 200:
            context.set_trailing_metadata(reply.headers)
            context.abort(_GRPC_CODES[reply.status], "as scripted")
        return reply.body

    handler = grpc.method_handlers_generic_handler(
        "opentelemetry.proto.collector.trace.v1.TraceService",
        {"Export": grpc.unary_unary_rpc_method_handler(export)},
    )
    server = grpc.server(ThreadPoolExecutor(2), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(0).wait()
