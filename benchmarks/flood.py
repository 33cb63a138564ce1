"""Exports that arrive faster than they can be reconciled, at the default memory."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import resident_megabytes

from support.product import Product, Sidecar
from support.samples import export, stream_span

CALLS = 2_000_000
CONNECTIONS = 4
SPANS_AN_EXPORT = 500
SPANS_IN_THE_LARGEST = 100_000
_PATIENCE_SECONDS = 3600


def _body(first: int, count: int) -> bytes:
    numbers = range(first, first + count)
    spans = [stream_span(n, 1000 + n % 9000, 10, at=n * 1000) for n in numbers]
    for span in spans:
        del span["attributes"][2], span["attributes"][3]  # To fit the limit on values.
    return json.dumps(export(*spans), separators=(",", ":")).encode()


def _send(sidecar: Sidecar, body: bytes, deadline: float) -> tuple[int, float]:
    """Returns how often the sidecar asked for a pause, and its memory afterwards."""
    refusals = 0
    while (status := sidecar.post(body).status) != 200:
        assert status == 503 and time.monotonic() < deadline, sidecar.log
        refusals += 1
        time.sleep(2)
    return refusals, resident_megabytes(sidecar.process.pid)


def measure(root: Path, calls: int = CALLS) -> dict[str, object]:
    product, started = Product(root), time.monotonic()
    deadline = started + _PATIENCE_SECONDS
    with product.serving() as sidecar, ThreadPoolExecutor(CONNECTIONS) as pool:
        firsts = range(0, calls, SPANS_AN_EXPORT)
        sent = list(pool.map(lambda n: _send(sidecar, _body(n, SPANS_AN_EXPORT), deadline), firsts))
        _, with_the_largest = _send(sidecar, _body(calls, SPANS_IN_THE_LARGEST), deadline)
        expected = [(calls + SPANS_IN_THE_LARGEST,)]
        while product.rows("SELECT count(total_tokens) FROM calls") != expected:
            assert time.monotonic() < deadline, sidecar.log
        seconds = time.monotonic() - started
    assert "Refusing" not in sidecar.log and "behind" not in sidecar.log, sidecar.log
    return {
        "calls": expected[0][0],
        "calls_a_second": expected[0][0] / seconds,
        "pauses_asked_for": sum(refusals for refusals, _ in sent),
        "megabytes": max(megabytes for _, megabytes in sent),
        "megabytes_with_the_largest_export": with_the_largest,
    }
