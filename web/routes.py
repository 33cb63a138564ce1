"""The page's addresses, and the headers that every response carries."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec.structs import replace

from buddyledger.model.errors import UserError
from buddyledger.model.keys import key_of
from buddyledger.reports import Connection
from buddyledger.reports.formats import plain
from buddyledger.reports.query.matching import AmbiguousId, match_filters
from buddyledger.reports.query.snapshot import snapshot_of
from buddyledger.web import endpoints
from buddyledger.web.downloads import download
from buddyledger.web.parameters import (
    BadParameter,
    Circumstances,
    Parameters,
    ambiguous_id,
    read_parameters,
)
from buddyledger.web.pool import QueryPool, Unavailable

_STATIC = Path(__file__).with_name("static")
# Stated here because the Windows registry may call JavaScript plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_GUARDS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_API_HEADERS = _GUARDS | {"Cache-Control": "no-store", "Content-Type": "application/json"}


def add_routes(
    app: web.Application,
    connect: Callable[[], Connection],
    circumstances: Callable[[], Circumstances],
) -> None:
    """Both functions are called within each request, since they depend on who asks."""

    def read(request: web.Request) -> Parameters:
        return read_parameters(request.query.items(), circumstances())

    pool = QueryPool(connect)
    app.on_shutdown.append(lambda _: pool.close())
    app.router.add_get("/", _file(_STATIC / "index.html"))
    for path in _STATIC.rglob("*"):
        if path.suffix in _TYPES and path.suffix != ".html":
            app.router.add_get(f"/static/{path.relative_to(_STATIC).as_posix()}", _file(path))
    for name, endpoint in endpoints.BY_NAME.items():
        ages = endpoint in endpoints.AGEING
        app.router.add_get(f"/api/{name}", _api(partial(_as_json, endpoint), pool, read, ages))
    app.router.add_get("/api/download", _api(_as_file, pool, read))


def _file(path: Path) -> Handler:
    kind = f"{_TYPES[path.suffix]}; charset=utf-8"
    headers = _GUARDS | {"Cache-Control": "no-cache", "Content-Type": kind}

    async def send(request: web.Request) -> web.StreamResponse:
        return web.FileResponse(path, headers=headers)

    return send


def _as_json(endpoint: endpoints.Endpoint, db: Connection, asked: Parameters) -> web.Response:
    body = plain(endpoint(db, asked), datetime.isoformat)
    return web.Response(body=msgspec.json.encode(body), headers=_API_HEADERS)


def _as_file(db: Connection, asked: Parameters) -> web.Response:
    name, content = download(db, asked)
    headers = {
        "Content-Type": "text/csv; charset=utf-8",
        "Content-Disposition": f'attachment; filename="{name}"',
    }
    return web.Response(body=content, headers=_API_HEADERS | headers)


def _api(
    build: Callable[[Connection, Parameters], web.Response],
    pool: QueryPool,
    read: Callable[[web.Request], Parameters],
    ages: bool = False,
) -> Handler:
    async def respond(request: web.Request) -> web.Response:
        held = request.headers.get("If-None-Match")
        minute = time.time() // 60 if ages else None

        def query(db: Connection) -> web.Response:
            # The page polls. While nothing new is published, most polls read no call.
            tag = f'"{key_of(request.path, repr(asked), snapshot_of(db), minute)}"'
            if tag == held:
                return web.Response(status=304, headers=_API_HEADERS | {"ETag": tag})
            exact = match_filters(db, asked.selection).selection
            response = build(db, replace(asked, selection=exact))
            response.headers["ETag"] = tag
            return response

        try:
            asked = read(request)
            return await pool.run(query, is_wanted=lambda: request.transport is not None)
        except Unavailable as error:
            return _refusal(503, error.code, error)
        except endpoints.NotFound as error:
            return _refusal(404, "not_found", error)
        except BadParameter as error:
            return _refusal(400, "bad_request", error, **error.details)
        except AmbiguousId as error:
            miss = error.miss
            details = ambiguous_id(miss.dimension, miss.value, miss.nearest, error).details
            return _refusal(400, "bad_request", error, **details)
        except UserError as error:
            return _refusal(400, "bad_request", error)

    return respond


def _refusal(status: int, code: str, error: Exception, **details: object) -> web.Response:
    body = msgspec.json.encode({"code": code, "message": str(error)} | details)
    return web.Response(status=status, body=body, headers=_API_HEADERS)
