"""Which system account opened a loopback connection.

The account that runs the sidecar can read the data folder and make tokens, so asking it for one
would protect nothing. Where the system does not say who opened a connection, it counts as
neither the own account nor another.
"""

import ipaddress
import os
import struct
import sys
from contextlib import suppress
from pathlib import Path

from buddyledger.receiver.service import Peer

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address
# The processes that connected before. A page makes many requests, so these are tried first.
_known_pids: set[int] = set()


def is_own_account(peer: Peer) -> bool:
    if sys.platform == "linux":
        return _socket_owner(peer) == os.geteuid()
    return _by_processes(peer)


def is_other_account(peer: Peer) -> bool:
    """Root is not another account: it can read the data, and relays for containers and WSL."""
    return sys.platform == "linux" and _socket_owner(peer) not in (None, 0, os.geteuid())


def _socket_owner(peer: Peer) -> int | None:
    """Linux lists each socket's owner, also for a process that cannot be inspected, as Codex."""
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError):
            for row in Path(table).read_text().splitlines()[1:]:
                _, source, target, _, _, _, _, uid, _, inode, *_ = row.split()
                # A closed socket has no inode, and is listed as root's, whoever opened it.
                if inode != "0" and _is_peer(peer, _parse(source), _parse(target)):
                    return int(uid)
    return None


def _parse(endpoint: str) -> tuple[bytes, int]:
    """The table has an address as 32-bit words in the machine's byte order, and all in hex."""
    digits, _, port = endpoint.partition(":")
    words = [int(digits[start : start + 8], 16) for start in range(0, len(digits), 8)]
    return struct.pack(f"={len(words)}I", *words), int(port, 16)


def _by_processes(peer: Peer) -> bool:
    """macOS shows its table of sockets only to root, so each process is asked for its own."""
    import psutil

    account = psutil.Process().username()
    for pid in sorted(psutil.pids(), key=lambda pid: pid not in _known_pids):
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.username() == account and any(
                link.raddr and _is_peer(peer, link.laddr, link.raddr)
                for link in process.net_connections("tcp")
            ):
                _known_pids.add(pid)
                return True
    return False


def _is_peer(peer: Peer, source: tuple[str | bytes, int], target: tuple[str | bytes, int]) -> bool:
    same_ports = (source[1], target[1]) == (peer.port, peer.server_port)
    return same_ports and _unmapped(source[0]) == _unmapped(peer.host)


def _unmapped(host: str | bytes) -> _Address:
    address = ipaddress.ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address
