"""Network addresses as text."""

import ipaddress
import re
from functools import lru_cache

# Nothing here can end a quoted string in a shell, or make two URL parsers see different hosts.
URL = re.compile(
    r"https?://(\[[0-9a-f:.]+\]|([\w-]{1,63}\.)*[\w-]{1,63}\.?)(:\d{1,5})?(/[\w./~%:-]*)?",
    re.ASCII | re.IGNORECASE,
)
LOCAL_HOST = "127.0.0.1"
# The wildcard addresses, each with the loopback address that reaches a server bound to it.
EVERY_ADDRESS = {"0.0.0.0": LOCAL_HOST, "::": "::1"}


@lru_cache(maxsize=256)
def is_loopback(host: str) -> bool:
    """Whether the host is loopback. No name is looked up, since its address could change."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
