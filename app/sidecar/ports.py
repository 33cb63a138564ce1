"""Which ports the sidecar listens on, and why one cannot be used."""

import errno
import socket
from importlib.util import find_spec

from buddyledger.app.config.settings import Settings
from buddyledger.exporter.otlp.destination import Protocol
from buddyledger.internal.addresses import host_and_port
from buddyledger.model.errors import UserError

NO_GRPC = "OTLP/gRPC is off, because grpcio is not installed. It has no build for Windows on ARM."
_WINDOWS_EACCES = 10013
_BUSY = "the port is in use. Stop what uses it, or choose another with {flag}"
_RESERVED = "the port is reserved. Choose another with {flag}"
_FOREIGN = "the address is not this machine's. Choose another with --host"
# Not os.strerror, which on Windows knows none of the sockets' errors.
_CAUSES = {errno.EADDRINUSE: _BUSY, errno.EACCES: _RESERVED, _WINDOWS_EACCES: _RESERVED}


def has_grpc() -> bool:
    return find_spec("grpc") is not None


def check_free(settings: Settings, protocol: Protocol) -> None:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, _port(settings, protocol)), family=family).close()
    except OSError as error:
        raise cannot_listen(settings, protocol, error) from None


def cannot_listen(settings: Settings, protocol: Protocol, error: Exception) -> UserError:
    address = host_and_port(settings.host, _port(settings, protocol))
    cause = _CAUSES.get(getattr(error, "errno", 0), _FOREIGN).format(flag=f"--{protocol}-port")
    return UserError(f"Cannot listen on {address}: {cause}.")


def _port(settings: Settings, protocol: Protocol) -> int:
    return settings.grpc_port if protocol == "grpc" else settings.http_port
