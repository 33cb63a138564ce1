"""Receiving: many connections at once, and a store that is already large."""

import asyncio
import itertools
import json
import re
import shutil
import time
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

import synthetic
from measuring import cpu_seconds, resident_megabytes, timed

from support.product import COMMAND, Product, Sidecar
from support.samples import START, export, stream_span

CONNECTIONS = 16
SECONDS = 20
EXPORT_BYTES = 22_000
LARGE_STORE = 10_000_000


class Export(NamedTuple):
    signal: str
    body: bytes
    request_ids: list[bytes]


def _spans(recordings: Path) -> Export:
    """One of CodeBuddy's, with its texts cut as `buddyledger env` has them."""
    path = recordings / "recordings/recordings/2.163.0-agentlens/chat/otlp/002.json"

    def cut(value: dict[str, object]) -> dict[str, object]:
        return {
            k: v[:64] if k == "stringValue" and isinstance(v, str) else v for k, v in value.items()
        }

    return _export("traces", json.loads(path.read_bytes(), object_hook=cut))


def _logs(recordings: Path) -> Export:
    """One of Claude Code's, without as many of its first events as make it too large."""
    content = json.loads((recordings / "claude-code/2.1.358/tools/otlp/001.logs.json").read_bytes())
    while len((export := _export("logs", content)).body) > EXPORT_BYTES:
        del content["resourceLogs"][0]["scopeLogs"][0]["logRecords"][0]
    return export


def _export(signal: str, content: object) -> Export:
    body = json.dumps(content, separators=(",", ":")).encode()
    request_ids = re.findall(rb'"request[._]id","value":{"stringValue":"(\w+)"', body)
    return Export(signal, body, list(set(request_ids)))


async def _flood(port: int, signal: str, body: bytes, request_ids: list[bytes]) -> list[float]:
    """Plain sockets, since the load shares the machine with the sidecar."""
    head = f"POST /v1/{signal} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
    for request_id in request_ids:
        request = request.replace(request_id, request_id[:-12] + b"#" * 12)
    pieces, numbers = request.split(b"#" * 12), itertools.count()
    waits, deadline = [], time.perf_counter() + SECONDS

    async def send() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (started := time.perf_counter()) < deadline:
            writer.write((b"%012x" % next(numbers)).join(pieces))
            answer = await reader.readuntil(b"\r\n\r\n{}")
            assert answer.startswith(b"HTTP/1.1 200"), answer
            waits.append(time.perf_counter() - started)
        writer.close()

    await asyncio.wait_for(asyncio.gather(*(send() for _ in range(CONNECTIONS))), SECONDS + 30)
    return waits


def _under_load(product: Product, sent: Export, stored: int) -> dict[str, object]:
    _, body, request_ids = sent
    with product.serving() as sidecar:
        pid = sidecar.process.pid
        before = cpu_seconds(pid)
        waits = asyncio.run(_flood(sidecar.http_port, *sent))
        megabytes = resident_megabytes(pid)
        calls = len(waits) * len(request_ids)
        assert product.rows("SELECT count(total_tokens) FROM calls") == [(stored + calls,)]
        spent = cpu_seconds(pid) - before
    return {
        "export_bytes": len(body),
        "exports_a_second": len(waits) / SECONDS,
        "calls_a_second": calls / SECONDS,
        "p99_ms": quantiles(waits, n=100)[-1] * 1000,
        "cpu_ms_a_call": spent / calls * 1000,
        "megabytes": megabytes,
    }


def throughput(root: Path, recordings: Path) -> dict[str, object]:
    return {
        f"{sent.signal}_{name}": value
        for sent in (_spans(recordings), _logs(recordings))
        for name, value in _under_load(Product(root / sent.signal), sent, 0).items()
    }


def _small_export_ms(sidecar: Sidecar, count: int) -> float:
    """Spaced out, so that reconciling and publishing the earlier ones runs beside them."""
    waits = []
    for n in range(count):
        body = export(stream_span(f"small {n}", 9000, 100, at=int(time.time() * 1000) - START))
        started = time.perf_counter()
        assert sidecar.post(body).status == 200
        waits.append(time.perf_counter() - started)
        time.sleep(0.1)
    return median(waits) * 1000


def large_store(root: Path, recordings: Path) -> dict[str, object]:
    count, empty, large = 200, Product(root / "empty"), Product(root / "large")
    synthetic.fill(large.data, LARGE_STORE)
    sizes = [path.stat().st_size for path in large.data.rglob("*") if path.is_file()]
    figures: dict[str, object] = {"bytes_a_call": sum(sizes) / LARGE_STORE}
    report = [COMMAND, "report", "--since", "30d", "--format", "json"]
    runs = []
    for _ in range(7):
        (large.data / "last-report.json").unlink(missing_ok=True)
        runs.append(timed(report, large.env))
    figures["report_30_days_again_seconds"] = timed(report, large.env).seconds
    figures["report_30_days_seconds"] = median(run.seconds for run in runs)
    figures["calls_in_30_days"] = json.loads(runs[0].output)["total"]["calls"]
    why = [timed([COMMAND, "why", "yesterday"], large.env).seconds for _ in range(7)]
    figures["why_a_day_seconds"] = median(why)
    figures["report_everything_seconds"] = timed([COMMAND], large.env).seconds
    for name, product in (("empty", empty), ("large", large)):
        with product.serving() as sidecar:
            figures[f"small_export_{name}_ms"] = _small_export_ms(sidecar, count)
    loaded = _under_load(large, _spans(recordings), LARGE_STORE + count)
    shutil.rmtree(large.root)
    return figures | {f"loaded_{name}": value for name, value in loaded.items()}
