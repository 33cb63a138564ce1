"""Who opened a connection, asked in Linux's way and in that of the other systems."""

import os
import socket
import sys
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar import accounts
from buddyledger.app.sidecar.gate import Gate
from buddyledger.app.sidecar.tokens import Tokens
from buddyledger.receiver.service import Peer, Refusal
from support.restrictions import need

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@contextmanager
def connection(family=socket.AF_INET, host="127.0.0.1"):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(family) as client:
        client.connect((host, server.getsockname()[1]))
        accepted, source = server.accept()
        with accepted:
            yield client, Peer(*source, server.getsockname()[1])


@pytest.mark.parametrize("way", [pytest.param("_by_socket_table", marks=on_linux), "_by_processes"])
def test_only_an_open_connection_of_this_account_is_its_own(way):
    need(way == "_by_socket_table" or find_spec("psutil"), "psutil is not installed")
    is_own = getattr(accounts, way)
    with connection() as (client, peer):
        assert is_own(peer)
        assert not is_own(peer._replace(host="127.0.0.2"))
        assert not is_own(peer._replace(server_port=1))
        client.close()
        assert not is_own(peer)


@on_linux
@pytest.mark.skipif(not os.path.exists("/proc/net/tcp6"), reason="there is no IPv6")
def test_a_client_may_reach_ipv4_through_an_ipv6_socket():
    with connection(socket.AF_INET6, "::ffff:127.0.0.1") as (_, peer):
        assert accounts.is_own_account(peer)


@on_linux
def test_another_account_and_everyone_behind_a_proxy_need_a_token(tmp_path, monkeypatch):
    Tokens(tmp_path).create("send", "dev-01")
    gate = Gate(Settings(data_dir=str(tmp_path)))
    with connection() as (_, peer):
        assert gate.admit(None, peer).sender is None
        with pytest.raises(Refusal, match="token"):
            Gate(Settings(data_dir=str(tmp_path), behind_tls_proxy=True)).admit(None, peer)
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        with pytest.raises(Refusal, match="token"):
            gate.admit(None, peer)
