"""Exporting over OTLP/HTTP, through the official exporter.

That exporter says only "success" or "failure". It takes a redirect or a login page for success and
drops a partial success unread, which would lose records. So it is given a session that reads the
response.
"""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from http.client import responses
from typing import Any

import requests
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from buddyledger.exporter.otlp.destination import Destination
from buddyledger.exporter.otlp.result import (
    BAD_TOKEN,
    TIMEOUT_SECONDS,
    UNTRUSTED,
    ExportResult,
    read_success,
)
from buddyledger.internal.addresses import is_loopback
from buddyledger.internal.i18n import _

# The exporters would report every attempt, and the forwarder reports each change once.
logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)


class HttpTransport:
    def __init__(self, destination: Destination) -> None:
        self._session = ListeningSession(destination)
        self._exporter: SpanExporter = OTLPSpanExporter(
            f"{destination.url}/v1/traces",
            certificate_file=destination.ca,
            headers=destination.headers,
            timeout=TIMEOUT_SECONDS,
            compression=Compression.Gzip,
            session=self._session,
        )

    def send(self, spans: Sequence[ReadableSpan]) -> ExportResult:
        self._session.result = None
        succeeded = self._exporter.export(spans) is SpanExportResult.SUCCESS
        # If the session saw no request, the exporter's own outcome is used.
        return self._session.result or ExportResult(succeeded, "" if succeeded else "not exported")

    def close(self) -> None:
        self._exporter.shutdown()


class NotTaken(Exception):
    """Ends a failed export. After an error of `requests`, the exporter would retry by itself."""


class ListeningSession(requests.Session):
    def __init__(self, destination: Destination) -> None:
        super().__init__()
        self.result: ExportResult | None = None
        # Otherwise .netrc would replace the token, and a variable would replace forward_ca.
        self.trust_env = False
        if not is_loopback(destination.host):
            self.proxies = requests.utils.get_environ_proxies(destination.url)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        try:
            response = super().send(request, **options)
        except requests.RequestException as error:
            self.result = ExportResult(False, _unreachable(error))
            raise NotTaken from None
        self.result = _read_response(response)
        if not self.result.taken:
            raise NotTaken
        return response


def _unreachable(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return UNTRUSTED
    if isinstance(error, requests.exceptions.ProxyError):
        return _("the proxy cannot reach it")
    return (
        _("it does not answer")
        if isinstance(error, requests.Timeout)
        else _("it cannot be reached")
    )


def _read_response(response: requests.Response) -> ExportResult:
    code = response.status_code
    if 200 <= code < 300:
        result = ExportTraceServiceResponse()
        if _parse(response, result):
            return read_success(result)
        return ExportResult(False, _("its answer is not OTLP: check the URL"))
    status = Status()
    _parse(response, status)
    detail = BAD_TOKEN if code in (401, 403) else status.message or responses.get(code, "")
    return ExportResult(
        False,
        f"HTTP {code}, {detail}",
        blames_batch=code in (400, 413, 422),
        wait_seconds=_retry_after(response.headers),
    )


def _retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that `Retry-After` asks for. A date in it is on the server's own clock."""
    asked = headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return float(asked)
    until = _read_date(asked)
    return max(until - (_read_date(headers.get("Date", "")) or time.time()), 0)


def _read_date(text: str) -> float:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return 0
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _parse(response: requests.Response, message: Message) -> bool:
    kind = response.headers.get("Content-Type", "")
    with suppress(DecodeError, json_format.ParseError, ValueError):
        if "json" in kind and response.content:
            json_format.Parse(response.content, message, ignore_unknown_fields=True)
        else:
            message.ParseFromString(response.content)
        return "html" not in kind or not response.content
    return False
