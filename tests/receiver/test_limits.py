"""Each limit of docs/operations.md, against one sidecar under a memory cap."""

import asyncio
import gzip
import json
import shutil
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import cramjam
import grpc
import pytest
from aiohttp import web

from buddyledger.app.sidecar import intake
from buddyledger.app.sidecar.shared_ledger import SharedLedger
from buddyledger.model.continuity import Contact
from buddyledger.model.records import Batch, Diagnostic
from buddyledger.receiver import http
from buddyledger.receiver.exports import Origin
from buddyledger.receiver.service import Refusal, Service
from support.local import READERS
from support.product import Product, eventually
from support.restrictions import need
from support.samples import export, json_lines, line, long_id, stream_span, write, write_transcript

pytestmark = pytest.mark.slow

MIB = 2**20
CAPPED = ["prlimit", f"--data={1024 * MIB}"]
PROTOBUF = {"Content-Type": "application/x-protobuf"}
HEAD = b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    need(shutil.which("prlimit"), "prlimit is missing")
    product = Product(tmp_path_factory.mktemp("capped"))
    with product.serving(prefix=CAPPED) as sidecar:
        yield product, sidecar
        status = Path(f"/proc/{sidecar.process.pid}/status").read_text()
        assert int(status.partition("VmHWM:")[2].split()[0]) < 700 * 1024


@pytest.fixture
def sidecar(capped, request):
    """After whatever the test sent, a good client is served."""
    product, sidecar = capped
    yield sidecar
    assert sidecar.post(export(stream_span(request.node.name, 5, 1))).status == 200
    assert product.rows(f"FROM calls WHERE request_id = '{long_id(request.node.name)}'")


def bomb(megabytes):
    packer = zlib.compressobj(1, wbits=31)
    return b"".join(packer.compress(b" " * MIB) for _ in range(megabytes)) + packer.flush()


def field(number, payload):
    length, prefix = len(payload), bytes([number << 3 | 2])
    while length >= 128:
        prefix, length = prefix + bytes([length & 127 | 128]), length >> 7
    return prefix + bytes([length]) + payload


def in_a_span(payload):
    return field(1, field(2, field(2, payload)))


def test_gzip_bombs_at_once(sidecar):
    body = bomb(200)
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: sidecar.post(body, {"Content-Encoding": "gzip"}), range(8))
        assert {reply.status for reply in replies} <= {413, 503}
    assert sidecar.post(body, {"Content-Encoding": "gzip"}).status == 413


@pytest.mark.parametrize("name", ["zstd", "lz4", "x-snappy-framed"])
def test_other_bombs(sidecar, name):
    codec = getattr(cramjam, "snappy" if "snappy" in name else name)
    body = bytes(codec.compress(bytes(MIB))) * 1100  # Frames may follow one another.
    assert sidecar.post(body, {"Content-Encoding": name}).status == 413


def test_a_gzip_bomb_over_grpc(sidecar):
    with grpc.insecure_channel(f"127.0.0.1:{sidecar.grpc_port}") as channel:
        call = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        with pytest.raises(grpc.RpcError) as refusal:
            call(bytes(200 * MIB), compression=grpc.Compression.Gzip)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_declared_size_over_the_limit_is_refused_before_the_body(sidecar):
    with socket.create_connection(("127.0.0.1", sidecar.http_port)) as link:
        link.sendall(HEAD + b"Content-Length: 99999999999\r\n\r\n")
        assert b" 413 " in link.recv(100)


def test_deep_nesting(sidecar):
    assert sidecar.post(b'{"a":' + b"[" * 200_000).status == 413
    nested = b""
    for _ in range(500):
        nested = field(5, field(1, nested))
    reply = sidecar.post(in_a_span(field(9, field(2, nested))), PROTOBUF)
    assert (reply.status, b"not a valid" in reply.body) == (200, True)


def test_a_million_attributes(sidecar):
    attributes = ",".join(['{"key":"k","value":{"intValue":1}}'] * 1_000_000)
    text = json.dumps(export({"attributes": "MANY"})).replace('"MANY"', f"[{attributes}]")
    assert b"50,000 attributes" in sidecar.post(text.encode()).body
    assert b"50,000 attributes" in sidecar.post(in_a_span(field(9, b"") * 10**7), PROTOBUF).body


def test_millions_of_tiny_spans(sidecar):
    text = json.dumps(export("MANY")).replace('"MANY"', "{}," * 10**7 + "{}")
    assert sidecar.post(text.encode()).status == 413
    assert sidecar.post(field(1, field(2, field(2, b"") * 10**7)), PROTOBUF).status == 413


def test_counts_that_would_overflow_a_sum(sidecar):
    reply = sidecar.post(export(stream_span("huge", 2**63 - 1, 1), stream_span("vast", 10**30, 1)))
    assert reply.json()["partialSuccess"]["rejectedSpans"] == "2"


def test_stalled_connections_hold_up_nobody(sidecar):
    with ExitStack() as links:
        for start in [b"", HEAD, HEAD + b"Content-Length: 60000000\r\n\r\n{"] * 100:
            links.enter_context(socket.create_connection(("127.0.0.1", sidecar.http_port))).sendall(
                start
            )
        assert sidecar.post(export(stream_span("meanwhile", 5, 1))).status == 200


def test_a_stalled_body_and_stalled_headers_are_cut_off(monkeypatch):
    monkeypatch.setattr(http, "BODY_SECONDS", 0.2)
    monkeypatch.setattr(http, "IDLE_SECONDS", 0.2)

    async def answers():
        app = web.Application()
        http.add_routes(app, Service(lambda *_: Origin(), None, READERS))
        runner = http.create_runner(app, 1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        for start in (HEAD + b"Content-Length: 9\r\n\r\n{", HEAD, b""):
            # Sent before the loop accepts the connection, so that no pause can make it idle.
            link = socket.create_connection(runner.addresses[0])
            link.sendall(start)
            reader, writer = await asyncio.open_connection(sock=link)
            yield await asyncio.wait_for(reader.read(12), 60)
            writer.close()
        await runner.cleanup()

    async def collect():
        return [answer async for answer in answers()]

    assert asyncio.run(collect()) == [b"HTTP/1.1 503", b"", b""]


def test_more_than_can_be_reconciled_is_refused_until_the_backlog_is_gone(local, monkeypatch):
    monkeypatch.setattr(intake, "MAX_BACKLOG", 2)
    local.close()
    shared = SharedLedger(local.settings)
    taking, batch = intake.Intake(local.settings, shared), Batch([], [Diagnostic("c", "m")] * 3)
    asyncio.run(taking.consume(batch, Contact()))
    with pytest.raises(Refusal, match="more is arriving"):
        asyncio.run(taking.consume(batch, Contact()))
    taking.settled = taking.committed
    asyncio.run(taking.consume(batch, Contact()))
    shared.close()


def test_a_huge_and_a_deep_line_in_a_followed_file(capped, sidecar):
    product, _ = capped
    draft = write(product.root / "draft", b'{"a":' + b"[" * 200_000 + b"\n")
    with draft.open("ab") as file:
        file.truncate(1200 * MIB)
        file.write(b"\n" + json_lines([line("after", 77)]))
    path = draft.replace(write_transcript(product.home, []))
    eventually(lambda: product.rows("FROM calls WHERE input_tokens = 77"))
    found = product.rows("SELECT line, code FROM diagnostics WHERE line > 0 ORDER BY 1")
    assert found == [(1, "too_large"), (2, "too_large")]
    path.unlink()


def test_a_gzip_bomb_given_to_import(capped):
    product, _ = capped
    good = gzip.compress(b"\n" + json_lines([export(stream_span("imported", 88, 1))]))
    path = write(product.root / "bomb.gz", bomb(50) * 25 + good)
    done = product.attempt("import", path, prefix=CAPPED)
    assert "1 new" in done.stdout
    assert "larger than 64 MiB" in done.stderr
