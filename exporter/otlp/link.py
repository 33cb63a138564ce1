"""One attempt to send, through the official exporters, and what the destination answered.

The exporters say only "success" or "failure". They take a redirect or a login page for success and
drop a partial success unread, which would lose records. So a link listens to the answer itself,
and leaves repeating to its caller.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from http.client import responses
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import requests
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter

from buddyledger.exporter.otlp.destination import Destination
from buddyledger.usage.addresses import is_loopback

TIMEOUT_SECONDS = 30
_MAX_REASON = 200
_BAD_TOKEN = "forward_token is missing, revoked or not a sending token"
_UNTRUSTED = "TLS failed: check that it speaks TLS, its certificate's name, and forward_ca"

# They would report every attempt, and the forwarder reports each change once.
logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)


class ExportResult(NamedTuple):
    """`taken` means that the batch must not be sent again, though `rejected` of it was dropped."""

    taken: bool
    reason: str = ""
    rejected: int = 0
    blames_batch: bool = False  # Another batch might be taken.
    wait_seconds: float = 0


_SILENCE = ExportResult(False, "the exporter sent nothing")


class NotTaken(Exception):
    """Not one of the errors after which the exporter would try again by itself."""


class ListeningSession(requests.Session):
    def __init__(self, destination: Destination) -> None:
        super().__init__()
        self.answer: ExportResult | None = None
        # Otherwise .netrc would replace the token, and a variable would replace forward_ca.
        self.trust_env = False
        if not is_loopback(destination.host):
            self.proxies = requests.utils.get_environ_proxies(destination.url)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        try:
            response = super().send(request, **options)
        except requests.RequestException as error:
            self.answer = ExportResult(False, _unreachable(error))
            raise NotTaken from None
        self.answer = _read_response(response)
        if not self.answer.taken:
            raise NotTaken
        return response


def _unreachable(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return _UNTRUSTED
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy cannot reach it"
    return "it does not answer" if isinstance(error, requests.Timeout) else "it cannot be reached"


def _read_response(response: requests.Response) -> ExportResult:
    code = response.status_code
    if 200 <= code < 300:
        result = ExportTraceServiceResponse()
        if _parse(response, result):
            return _taken(result)
        return ExportResult(False, "its answer is not OTLP: check the URL")
    status = Status()
    _parse(response, status)
    detail = _BAD_TOKEN if code in (401, 403) else status.message or responses.get(code, "")
    wait = response.headers.get("Retry-After", "")
    return ExportResult(
        False,
        f"HTTP {code}, {detail}",
        blames_batch=code in (400, 413, 422),
        wait_seconds=float(wait) if wait.isdecimal() else 0,
    )


def _parse(response: requests.Response, message: Message) -> bool:
    kind = response.headers.get("Content-Type", "")
    with suppress(DecodeError, json_format.ParseError, ValueError):
        if "json" in kind and response.content:
            json_format.Parse(response.content, message, ignore_unknown_fields=True)
        else:
            message.ParseFromString(response.content)
        return "html" not in kind or not response.content
    return False


def _taken(result: ExportTraceServiceResponse) -> ExportResult:
    partial = result.partial_success
    return ExportResult(True, partial.error_message, max(partial.rejected_spans, 0))


def _read_rpc_error(error: Any) -> ExportResult:
    code, codes = error.code(), grpc.StatusCode
    detail = error.details() or ""
    if code in (codes.UNAUTHENTICATED, codes.PERMISSION_DENIED):
        detail = _BAD_TOKEN
    elif code == codes.UNAVAILABLE and "handshake" in detail.lower():
        detail = _UNTRUSTED
    # RESOURCE_EXHAUSTED also stands for a quota, which is no fault of the batch.
    too_large = code == codes.RESOURCE_EXHAUSTED and "larger than max" in detail
    blames_batch = too_large or code == codes.INVALID_ARGUMENT
    return ExportResult(False, f"{code.name}, {detail}", blames_batch=blames_batch)


class _ListeningGrpcExporter(over_grpc.OTLPSpanExporter):
    def __init__(self, destination: Destination) -> None:
        self.answer: ExportResult | None = None
        roots = Path(destination.ca).read_bytes() if destination.ca else None
        options: Any = (
            ("grpc.enable_http_proxy", int(not is_loopback(destination.host))),
            # A shared pool would add its own back-off, of up to two minutes.
            ("grpc.use_local_subchannel_pool", 1),
        )
        super().__init__(
            destination.url,
            insecure=not destination.secure,
            credentials=grpc.ssl_channel_credentials(roots) if destination.secure else None,
            headers=destination.headers,
            timeout=TIMEOUT_SECONDS,
            compression=grpc.Compression.Gzip,
            channel_options=options,
            retryable_error_codes=[
                grpc.StatusCode.OK
            ],  # None, but an empty list means the default.
        )

    def _initialize_channel_and_stub(self) -> None:
        """The exporter takes no interceptor, and makes a new stub whenever it reconnects."""
        super()._initialize_channel_and_stub()  # type: ignore[no-untyped-call]
        stub: TraceServiceStub = self._client  # type: ignore[assignment]
        export = stub.Export

        def listen(**arguments: Any) -> None:
            try:
                self.answer = _taken(export(**arguments))
            except grpc.RpcError as error:
                self.answer = _read_rpc_error(error)
                raise

        stub.Export = listen


class Link:
    def __init__(self, destination: Destination) -> None:
        self._token = destination.token
        self._exporter: SpanExporter
        self._listener: ListeningSession | _ListeningGrpcExporter
        if destination.protocol == "grpc":
            self._exporter = self._listener = _ListeningGrpcExporter(destination)
        else:
            self._listener = ListeningSession(destination)
            self._exporter = over_http.OTLPSpanExporter(
                f"{destination.url}/v1/traces",
                certificate_file=destination.ca,
                headers=destination.headers,
                timeout=TIMEOUT_SECONDS,
                compression=Compression.Gzip,
                session=self._listener,
            )

    def send(self, spans: Sequence[ReadableSpan]) -> ExportResult:
        self._listener.answer = None
        self._exporter.export(spans)
        answer = self._listener.answer or _SILENCE
        reason = answer.reason.replace(self._token, "...") if self._token else answer.reason
        return answer._replace(reason=fit_to_show(reason))

    def close(self) -> None:
        self._exporter.shutdown()


def fit_to_show(reason: str) -> str:
    """Another program's words, on their way to a log and a terminal."""
    return "".join(c if c.isprintable() else " " for c in reason[:_MAX_REASON]).rstrip(". ")
