"""Where this data folder's sidecar listens. Cheap to import and to ask: it needs no DuckDB.

The address is in a file, and counts only while the `listening` lock is held, which the system
releases when a sidecar is killed. Whoever tests that lock holds it for a moment, so all take turns.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from buddyledger.app.config.settings import Settings
from buddyledger.internal.addresses import (
    EVERY_ADDRESS,
    LOCAL_HOST,
    URL,
    host_and_port,
    is_loopback,
)
from buddyledger.internal.files import replace_file
from buddyledger.internal.i18n import _
from buddyledger.internal.locks import Lock
from buddyledger.model.errors import UserError
from buddyledger.store import layout

_CONNECT_SECONDS = 0.2  # Windows takes two seconds to say that nothing listens.


def running_url(folder: Path) -> str | None:
    """The URL at which this machine reaches the running sidecar, or None if none runs."""
    # Asking must not make files where no sidecar ever ran.
    if not (folder / layout.SIDECAR_LOCK).exists():
        return None
    listening = Lock(folder / layout.LISTENING_LOCK)
    with _turn(folder):
        if not listening.acquire():
            return _last_url(folder)
        listening.release()
    return None


def expected_url(settings: Settings) -> str:
    """Where clients should export: to the running sidecar, else to where it will start."""
    if running := running_url(settings.folder):
        return running
    url = usual_url(settings)
    if not is_taken(url):
        return url
    if running := running_url(settings.folder):  # It has started meanwhile.
        return running
    raise UserError(
        _(
            "No sidecar runs on {folder}, and another program listens at {url}. Start the "
            "sidecar on a free port, or name that program with --endpoint."
        ).format(folder=settings.folder, url=url)
    )


def usual_url(settings: Settings) -> str:
    """Where a stopped sidecar will start: as configured, or else where it last ran."""
    url = configured_url(settings)
    # With the default address, a flag may choose another, as the service's can.
    return (url == configured_url(Settings()) and _last_url(settings.folder)) or url


def known_urls(settings: Settings) -> list[str]:
    """Where the sidecar runs or last ran, and where it is configured to."""
    return list(filter(None, (_last_url(settings.folder), configured_url(settings))))


def configured_url(settings: Settings) -> str:
    if settings.local_port:
        return f"http://{LOCAL_HOST}:{settings.local_port}"
    host = EVERY_ADDRESS.get(settings.host, settings.host)
    scheme = "https" if settings.tls_cert else "http"
    return f"{scheme}://{host_and_port(host, settings.http_port)}"


@contextmanager
def announcing(settings: Settings) -> Iterator[Lock]:
    """Start listening inside this. The address then counts until the yielded lock is released."""
    url, listening = configured_url(settings), Lock(settings.folder / layout.LISTENING_LOCK)
    with _turn(settings.folder):
        yield listening
        if url != _last_url(settings.folder):  # A restart must work on a full disk.
            replace_file(settings.folder / layout.SIDECAR_URL, url.encode())
        listening.acquire(-1)


def _turn(folder: Path) -> Lock:
    """Held while the `listening` lock is tested or taken."""
    return Lock(folder / layout.ADDRESS_LOCK)


def _last_url(folder: Path) -> str | None:
    try:
        url = (folder / layout.SIDECAR_URL).read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return None
    return url if URL.fullmatch(url) else None


def is_taken(url: str) -> bool:
    """Whether any program listens at a loopback URL. No other address is tried."""
    parts = urlsplit(url)
    if not (parts.hostname and parts.port and is_loopback(parts.hostname)):
        return False
    try:
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except OSError:
        return False
    return True
