"""Which ports the sidecar listens on, and why one cannot be used."""

import errno
import socket
from importlib.util import find_spec
from typing import Literal

from buddyledger.app.config.settings import Settings
from buddyledger.internal.addresses import LOCAL_HOST, host_and_port
from buddyledger.internal.i18n import N_, _
from buddyledger.model.errors import UserError

Listener = Literal["http", "grpc", "local"]  # Each has a setting, such as `http_port`.

NO_GRPC = N_(
    "OTLP/gRPC is off, because grpcio is not installed. It has no build for Windows on ARM."
)
_WINDOWS_EACCES = 10013
_BUSY = N_("the port is in use. Stop what uses it, or choose another with {flag}")
_RESERVED = N_("the port is reserved. Choose another with {flag}")
_FOREIGN = N_("the address is not this machine's. Choose another with --host")
# Not os.strerror, which on Windows knows none of the sockets' errors.
_CAUSES = {errno.EADDRINUSE: _BUSY, errno.EACCES: _RESERVED, _WINDOWS_EACCES: _RESERVED}


def has_grpc() -> bool:
    return find_spec("grpc") is not None


def addresses(settings: Settings) -> dict[Listener, tuple[str, int]]:
    """The host and port of each listener."""
    found: dict[Listener, tuple[str, int]] = {"http": (settings.host, settings.http_port)}
    if has_grpc():
        found["grpc"] = settings.host, settings.grpc_port
    if settings.local_port:
        found["local"] = LOCAL_HOST, settings.local_port
    return found


def check_free(settings: Settings, listener: Listener) -> None:
    host, port = addresses(settings)[listener]
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise cannot_listen(settings, listener, error) from None


def cannot_listen(settings: Settings, listener: Listener, error: Exception) -> UserError:
    address = host_and_port(*addresses(settings)[listener])
    cause = _(_CAUSES.get(getattr(error, "errno", 0), _FOREIGN)).format(flag=f"--{listener}-port")
    return UserError(_("Cannot listen on {address}: {cause}.").format(address=address, cause=cause))
