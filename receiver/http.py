"""OTLP over HTTP."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import get_args

from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import status_pb2

from buddyledger.internal.addresses import URL, is_loopback
from buddyledger.model.signals import Signal
from buddyledger.receiver.compression import CODECS
from buddyledger.receiver.exports import Encoding
from buddyledger.receiver.service import (
    CODES,
    RETRY_SECONDS,
    SMALL_BODY_BYTES,
    Peer,
    Refusal,
    Service,
)

BODY_SECONDS = 30
IDLE_SECONDS = 60
_TYPES: dict[str, Encoding] = {"application/json": "json", "application/x-protobuf": "protobuf"}
_UNIMPLEMENTED, _INVALID_ARGUMENT = 12, 3


def create_runner(app: web.Application, drain_seconds: float) -> web.AppRunner:
    # Bodies stay compressed until they can be capped.
    return web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        keepalive_timeout=IDLE_SECONDS,
        shutdown_timeout=drain_seconds,
    )


def add_routes(app: web.Application, service: Service) -> None:
    for signal in get_args(Signal):
        app.router.add_route("*", f"/v1/{signal}", partial(_handle, service, signal))


def peer_of(request: web.Request) -> Peer:
    source, target = request.get_extra_info("peername"), request.get_extra_info("sockname")
    # Both are gone once the connection has closed.
    return Peer(source[0], source[1], target[1], request.headers) if source and target else Peer()


async def _handle(service: Service, signal: Signal, request: web.Request) -> web.Response:
    encoding = _TYPES.get(request.content_type.lower())
    compression = request.headers.get("Content-Encoding", "identity").lower()
    if request.method != "POST":
        return _error(405, _UNIMPLEMENTED, "use POST", encoding, {"Allow": "POST"})
    if encoding is None:
        return _error(415, _INVALID_ARGUMENT, f"send {' or '.join(_TYPES)}", encoding)
    if compression != "identity" and compression not in CODECS:
        message = f"compress with {', '.join(CODECS)} or not at all"
        return _error(415, _INVALID_ARGUMENT, message, encoding)
    try:
        origin = service.admit(request.headers.get("Authorization"), peer_of(request))
        if origin.user is None and _is_from_another_site(request):
            raise Refusal("forbidden", "a page of another site may not send without a token")
        with service.room() as hold:
            body = await _read_body(request, hold)
            if body and compression in CODECS:
                body = await service.decompress(body, compression, hold)
            return _answer(200, await service.export(signal, body, encoding, origin), encoding)
    except Refusal as refusal:
        service.count("refused", 1)
        headers = {
            "unavailable": {"Retry-After": str(RETRY_SECONDS)},
            "unauthenticated": {"WWW-Authenticate": "Bearer"},
        }.get(refusal.reason)
        return _error(*CODES[refusal.reason], str(refusal), encoding, headers)


def _is_from_another_site(request: web.Request) -> bool:
    """Whether a browser sends this for a foreign site, which can point its name at 127.0.0.1.

    A browser names the site in `Origin`, and exporters send none. `Host` proves nothing, because
    an exporter may use any name, such as a container's.
    """
    site = request.headers.get("Origin")
    return site is not None and not ((url := URL.fullmatch(site)) and is_loopback(url[1]))


async def _read_body(request: web.Request, hold: Callable[[int], None]) -> bytes:
    if (request.content_length or 0) > SMALL_BODY_BYTES:
        hold(request.content_length or 0)
    pieces: list[bytes] = []
    size = 0
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while piece := await request.content.readany():
                size += len(piece)
                hold(size)
                pieces.append(piece)
    except TimeoutError:
        # Not 408, after which an exporter drops its batch.
        raise Refusal("unavailable", f"the body took more than {BODY_SECONDS} seconds") from None
    except (OSError, HttpProcessingError, web.RequestPayloadError):
        raise Refusal("malformed", "the body was cut short") from None
    return b"".join(pieces)


def _error(
    status: int,
    code: int,
    message: str,
    encoding: Encoding | None,
    headers: dict[str, str] | None = None,
) -> web.Response:
    response = _answer(status, status_pb2.Status(code=code, message=message), encoding or "json")
    response.headers.update(headers or {})
    return response


def _answer(status: int, message: Message, encoding: Encoding) -> web.Response:
    if encoding == "protobuf":
        body, kind = message.SerializeToString(), "application/x-protobuf"
    else:
        text = json_format.MessageToJson(message, indent=None) if message.ByteSize() else "{}"
        body, kind = text.encode(), "application/json"
    return web.Response(status=status, body=body, content_type=kind)
