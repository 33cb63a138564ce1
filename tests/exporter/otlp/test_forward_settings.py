"""What is refused at start. Nothing here opens a connection or looks up a name but localhost."""

import subprocess
import sys

import pytest

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar import forwarding, telemetry
from buddyledger.model.errors import UserError
from support.product import free_port

SECRET = "s3cret"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"forward": "hub.invalid:4318"}, "must be a URL"),
        ({"forward": "ftp://hub.invalid"}, "must be a URL"),
        ({"forward": "http://"}, "must be a URL"),
        ({"forward": "http://hub..invalid"}, "must be a URL"),
        ({"forward": "http://hub.invalid:0"}, "must be a URL"),
        ({"forward": "http://hub.invalid:99999"}, "must be a URL"),
        ({"forward": "http://[::1"}, "must be a URL"),
        ({"forward": "http://hub.invalid\\.localhost"}, "must be a URL"),
        ({"forward": "http://hub.invalid\n"}, "must be a URL"),
        ({"forward": f"https://dev:{SECRET}@hub.invalid"}, "no credentials"),
        ({"forward": f"https://hub.invalid/?key={SECRET}"}, "no credentials"),
        ({"forward": "https://hub.invalid/otlp", "forward_protocol": "grpc"}, "path with gRPC"),
        ({"forward": "http://127.0.0.1:4318"}, "own address"),
        ({"forward": "http://LOCALHOST:4318/v1/traces"}, "own address"),
        ({"forward": "http://0.0.0.0:4318"}, "own address"),
        ({"forward": "http://127.0.0.1:4317", "forward_protocol": "grpc"}, "own address"),
        ({"forward": "http://127.0.0.1:4318", "host": "0.0.0.0"}, "own address"),
        ({"forward": "http://hub.invalid", "forward_token": SECRET}, "clear text"),
        ({"forward": "http://localhost.invalid", "forward_token": SECRET}, "clear text"),
        ({"forward": "https://hub.invalid", "forward_token": f"{SECRET}\n"}, "one word"),
        ({"forward": "https://hub.invalid", "forward_ca": __file__}, "not a readable PEM"),
        ({"forward": "http://hub.invalid", "forward_ca": __file__}, "not encrypted"),
        ({"forward": "https://hub.invalid", "user": "u" * 257}, "printable"),
        ({"forward": "https://hub.invalid", "attributes": {"a": "b" * 5000}}, "4,096 bytes"),
        ({"telemetry_endpoint": "http://127.0.0.1:4318"}, "own address"),
        ({"telemetry_endpoint": f"http://dev:{SECRET}@otel.invalid"}, "no credentials"),
    ],
)
def test_a_setting_that_is_unsafe_or_cannot_work_is_refused(settings, message):
    with pytest.raises(UserError, match=message) as refusal:
        forwarding.destination_of(Settings(**settings))
        telemetry.destination_of(Settings(**settings))
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "token", "normal"),
    [
        ("HTTPS://Hub.invalid/", SECRET, "https://hub.invalid:443"),
        ("https://hub.invalid:4318/otlp/v1/traces", SECRET, "https://hub.invalid:4318/otlp"),
        ("http://[::1]:5318", SECRET, "http://[::1]:5318"),
        ("http://otel_collector.invalid:4318", None, "http://otel_collector.invalid:4318"),
    ],
)
def test_a_sound_url_is_accepted(url, token, normal):
    destination = forwarding.destination_of(Settings(forward=url, forward_token=token))
    assert destination.url == normal
    assert SECRET not in repr(destination)


def test_serve_does_not_start_when_it_would_forward_to_itself(product):
    port = free_port()
    flags = ["--http-port", port, "--grpc-port", free_port()]
    assert "own address" in product.refusal(
        "serve", *flags, "--forward", f"http://localhost:{port}"
    )


def test_the_token_cannot_be_a_process_argument(product):
    assert "No such option" in product.refusal("serve", "--forward-token", SECRET)


def test_a_sidecar_that_sends_nowhere_does_not_load_the_sdk():
    code = "import sys, buddyledger.app.sidecar.server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "buddyledger.app.sidecar.forwarding" in loaded
    assert not {"opentelemetry.sdk.trace", "opentelemetry.sdk.metrics", "requests"} & set(loaded)
