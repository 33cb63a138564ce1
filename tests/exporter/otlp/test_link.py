"""One attempt to send: how long the destination asks to be left alone."""

from contextlib import closing

import pytest
from google.rpc.error_details_pb2 import DebugInfo, RetryInfo
from google.rpc.status_pb2 import Status

from buddyledger.exporter.otlp.destination import read_destination
from buddyledger.exporter.otlp.link import Link
from support.otlp_backend import Reply, listening

SERVER_NOW = ("Date", "Sun, 06 Nov 1994 08:49:37 GMT")
RETRY = RetryInfo(retry_delay={"seconds": 90, "nanos": 500_000_000})


def status_with(*details):
    status = Status(code=14, message="as scripted")
    for detail in details:
        status.details.add().Pack(detail)
    return "grpc-status-details-bin", status.SerializeToString()


def wait_asked(protocol, headers):
    with listening(protocol) as backend:
        backend.answer = lambda body: Reply(503, headers=headers)
        with closing(Link(read_destination("forward", backend.url, protocol))) as link:
            result = link.send([])
    assert not result.taken and len(backend.requests) == 1
    return result.wait_seconds


@pytest.mark.parametrize(
    ("retry_after", "seconds"),
    [
        ("120", 120),
        ("Sun, 06 Nov 1994 08:51:07 GMT", 90),
        ("Sunday, 06-Nov-94 08:51:07 GMT", 90),
        ("Sun Nov  6 08:51:07 1994", 90),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("-5", 0),
        ("soon", 0),
    ],
)
def test_retry_after_is_seconds_or_a_date_on_the_servers_clock(retry_after, seconds):
    assert wait_asked("http", [SERVER_NOW, ("Retry-After", retry_after)]) == seconds


def test_without_the_servers_clock_a_date_is_on_ours():
    assert wait_asked("http", [("Retry-After", SERVER_NOW[1])]) == 0
    assert wait_asked("http", [("Retry-After", "Fri, 31 Dec 9999 23:59:59 GMT")]) > 3600


@pytest.mark.parametrize(
    ("trailer", "seconds"),
    [
        (status_with(DebugInfo(detail="busy"), RETRY, DebugInfo()), 90.5),
        (("google.rpc.retryinfo-bin", RETRY.SerializeToString()), 90.5),
        (status_with(), 0),
        (("grpc-status-details-bin", b"\xff"), 0),
    ],
    ids=["in the status", "in its own trailer", "absent", "damaged"],
)
def test_retry_info(trailer, seconds):
    assert wait_asked("grpc", [trailer]) == seconds
