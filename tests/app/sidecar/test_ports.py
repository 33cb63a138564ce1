"""Ports that cannot be used, and a machine without gRPC."""

import socket

import pytest

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar import ports
from support import samples
from support.otlp_backend import listening
from support.product import eventually, free_port


def test_a_busy_port_is_named_with_its_flag(product):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        said = product.refusal("serve", "--http-port", port, "--grpc-port", free_port())
    assert f"127.0.0.1:{port}: the port is in use" in said and "--http-port" in said


@pytest.mark.parametrize(("number", "cause"), [(10013, "reserved"), (10049, "--host")])
def test_windows_socket_errors_have_words(number, cause):
    assert cause in str(ports.cannot_listen(Settings(), "http", OSError(number, "")))


def test_without_grpcio_http_is_received_and_forwarded_and_grpc_is_said_to_be_off(product):
    hiding = b"import sys\nsys.modules['grpc'] = None\n"
    folder = samples.write(product.root / "path" / "sitecustomize.py", hiding).parent
    product.env["PYTHONPATH"] = str(folder)
    with listening() as hub:
        with product.serving("--forward", hub.url, "--telemetry-endpoint", hub.url) as sidecar:
            assert sidecar.post(samples.export(samples.stream_span("a", 1, 1))).status == 200
            eventually(lambda: any(request.path == "/v1/traces" for request in hub.requests))
            assert "gRPC is off" in product.attempt("doctor").stdout
        assert "gRPC is off" in sidecar.log
        flags = ("--print", "--forward", hub.url, "--forward-protocol", "grpc")
        assert "gRPC is off" in product.refusal("service", "install", *flags)
