"""Where the sidecar sends, checked before anything is sent. No message repeats what was given."""

import re
import socket
import ssl
from collections.abc import Iterable
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from buddyledger.internal.addresses import EVERY_ADDRESS, URL, host_and_port, is_loopback
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError

Protocol = Literal["http", "grpc"]


class Destination(msgspec.Struct, frozen=True):
    protocol: Protocol
    secure: bool
    host: str
    port: int
    path: str  # What stands before `/v1/traces`.
    token: str | None = None
    ca: str | None = None

    @property
    def url(self) -> str:
        scheme = "https" if self.secure else "http"
        return f"{scheme}://{host_and_port(self.host, self.port)}{self.path}"

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.token}"} if self.token else {}

    def __repr__(self) -> str:
        return f"Destination({self.url})"


def read_destination(
    setting: str,
    url: str,
    protocol: Protocol = "http",
    token: str | None = None,
    ca: str | None = None,
) -> Destination:
    if "@" in url or "?" in url:
        raise UserError(
            _(
                "{setting} must hold no credentials and no query, since a URL shows in logs "
                "and process lists. A hub's token goes in forward_token."
            ).format(setting=setting)
        )
    try:
        parts = urlsplit(url)
        port = {"http": 80, "https": 443}.get(parts.scheme) if parts.port is None else parts.port
    except ValueError:
        port = None
    if not (port and URL.fullmatch(url)):
        raise UserError(
            _("{setting} must be a URL such as https://hub.example.com:4318.").format(
                setting=setting
            )
        )
    path = re.sub("/v1/(traces|metrics)$", "", parts.path.rstrip("/"))
    destination = Destination(
        protocol, parts.scheme == "https", parts.hostname or "", port, path, token, ca
    )
    if protocol == "grpc" and path:
        raise UserError(
            _("{setting} cannot have a path with gRPC. Give only the host and the port.").format(
                setting=setting
            )
        )
    _check_token(destination)
    _check_ca(destination)
    return destination


def _check_token(destination: Destination) -> None:
    if not destination.token:
        return
    if not re.fullmatch("[!-~]+", destination.token):
        raise UserError(_("forward_token must be one word of ASCII, as `token create` printed it."))
    if not destination.secure and not is_loopback(destination.host):
        raise UserError(_("forward_token would cross the network in clear text. Use an https URL."))


def _check_ca(destination: Destination) -> None:
    if not destination.ca:
        return
    if not destination.secure:
        raise UserError(_("forward_ca is set, but an http URL is not encrypted. Use an https URL."))
    try:
        ssl.create_default_context(cafile=destination.ca)
    except OSError:
        raise UserError(
            _("forward_ca: {ca} is not a readable PEM file.").format(ca=destination.ca)
        ) from None


def refuse_loop(setting: str, destination: Destination, own: Iterable[tuple[str, int]]) -> None:
    """Refuse a destination that is the sidecar which listens on these hosts and ports."""
    if any(destination.port == port and _reaches(destination.host, host) for host, port in own):
        raise UserError(
            _("{setting} is this sidecar's own address. Name another one.").format(setting=setting)
        )


def _reaches(target: str, bound: str) -> bool:
    if target in EVERY_ADDRESS:  # Connecting to it reaches loopback.
        target = "localhost"
    if is_loopback(bound) and not is_loopback(target):
        return False  # The usual case, in which a laptop must start without a name server.
    addresses = _addresses(target)
    if bound in EVERY_ADDRESS:
        return any(map(_is_this_machine, addresses))
    return bool(addresses & _addresses(bound))


def _addresses(host: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(host, None)}
    except OSError:
        return set()


def _is_this_machine(address: str) -> bool:
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        try:
            probe.bind((address, 0))
        except OSError:
            return False
    return True
