"""Who opened a connection, asked in Linux's way and in that of the other systems."""

import http.client
import os
import socket
import sys
from contextlib import closing, contextmanager, suppress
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


@pytest.mark.parametrize("way", [pytest.param("is_own_account", marks=on_linux), "_by_processes"])
def test_only_an_open_connection_of_this_account_is_its_own(way):
    need(way == "is_own_account" or find_spec("psutil"), "psutil is not installed")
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
def test_only_this_account_needs_no_token_and_on_a_hub_only_on_the_local_port(
    tmp_path, monkeypatch
):
    def admits(**settings):
        with suppress(Refusal):
            return Gate(Settings(data_dir=str(tmp_path), **settings)).admit(None, peer).user is None
        return False

    Tokens(tmp_path).create("send", "dev-01")
    tls = {"tls_cert": "cert.pem"}
    with connection() as (_, peer):
        assert admits()
        for hub in ({"behind_tls_proxy": True}, tls, tls | {"host": "0.0.0.0"}):
            assert not admits(**hub) and not admits(**hub, local_port=peer.server_port - 1)
            assert admits(**hub, local_port=peer.server_port)
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert not admits() and not admits(**tls, local_port=peer.server_port)


@on_linux
def test_without_any_token_another_account_may_send_and_scrape_but_not_read(product):
    need(os.geteuid() == 0, "only root can give a socket to another account")

    def status(method, path, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", sidecar.http_port)) as link:
            link.connect()
            os.fchown(link.sock.fileno(), 12345, -1)
            link.request(method, path, b"{}", {"Content-Type": "application/json", **headers})
            return link.getresponse().status

    with product.serving() as sidecar:
        assert sidecar.request("GET", "/api/sessions").status == 200
        assert status("GET", "/") == status("GET", "/api/sessions", Via="1.1 x") == 403
        assert status("POST", "/v1/logs") == status("GET", "/metrics") == 200
        token = Tokens(product.data).create("read", "lead")[1]
        assert status("GET", "/api/sessions", Authorization=f"Bearer {token}") == 200
