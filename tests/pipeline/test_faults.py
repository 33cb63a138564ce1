"""A failing disk, files that change under the reader, racing commands and a jumping clock."""

import contextlib
import glob
import os
import random
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from buddyledger.localsources import tail
from support import workload
from support.product import eventually
from support.restrictions import bound_by_permissions, need
from support.samples import export, json_lines, line, long_id, stream_span, write_transcript

pytestmark = pytest.mark.slow

MOUNTING = ["unshare", "--map-root-user", "--mount"]


def stored(product):
    return {request_id for (request_id,) in product.rows("SELECT request_id FROM calls")}


def send_until_refused(sidecar, accepted):
    def attempt():
        reply = sidecar.post(export(stream_span(len(accepted), 5, 1)))
        if reply.status == 200:
            accepted.append(long_id(len(accepted)))
            return None
        return reply

    reply = eventually(attempt)
    assert (reply.status, reply.headers["Retry-After"]) == (503, "2")


def send_until_accepted(sidecar, accepted):
    eventually(lambda: sidecar.post(export(stream_span(len(accepted), 5, 1))).status == 200)
    accepted.append(long_id(len(accepted)))
    assert sidecar.request("GET", "/readyz").status == 200


def test_a_full_disk_gets_503_and_then_recovers_by_itself(product):
    can_mount = shutil.which("unshare") and not subprocess.call([*MOUNTING, "true"])
    need(can_mount, "a small file system cannot be mounted here")
    product.data.mkdir()
    script = 'mount -t tmpfs -o size=16m tmpfs "$BUDDYLEDGER_DATA_DIR" && exec "$@"'
    accepted = []
    with product.serving(prefix=[*MOUNTING, "sh", "-c", script, "sh"]) as sidecar:
        disk = Path(f"/proc/{sidecar.process.pid}/root{product.data}")
        send_until_accepted(sidecar, accepted)
        with contextlib.suppress(OSError), (disk / "filler").open("wb", 0) as filler:
            while True:
                filler.write(bytes(4096))
        send_until_refused(sidecar, accepted)
        assert sidecar.request("GET", "/healthz").status == 200
        (disk / "filler").unlink()
        send_until_accepted(sidecar, accepted)
        inside = [
            "nsenter",
            "--target",
            str(sidecar.process.pid),
            "--user",
            "--mount",
            "--preserve-credentials",
        ]
        shown = product.attempt("sql", "SELECT request_id FROM calls", prefix=inside).stdout
    assert sorted(shown.split()[2:]) == sorted(accepted)


def test_a_read_only_folder_gets_503_or_unavailable_and_then_recovers(product):
    prefix, accepted = bound_by_permissions(), []
    with product.serving(prefix=prefix) as sidecar:
        send_until_accepted(sidecar, accepted)
        product.data.chmod(0o500)
        send_until_refused(sidecar, accepted)
        assert sidecar.request("GET", "/readyz").status == 503
        request = trace_service_pb2.ExportTraceServiceRequest()
        request.resource_spans.add().scope_spans.add().spans.add(name="codebuddy_code.model_stream")
        with grpc.insecure_channel(f"127.0.0.1:{sidecar.grpc_port}") as channel:
            stub = trace_service_pb2_grpc.TraceServiceStub(channel)
            with pytest.raises(grpc.RpcError) as refusal:
                stub.Export(request)
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
        details = dict(refusal.value.trailing_metadata())["grpc-status-details-bin"]
        assert (
            status_pb2.Status.FromString(details)
            .details[0]
            .Is(error_details_pb2.RetryInfo.DESCRIPTOR)
        )
        product.data.chmod(0o700)
        send_until_accepted(sidecar, accepted)
    assert stored(product) == set(accepted)


def test_a_report_on_a_read_only_store_says_that_it_may_be_behind(product):
    prefix = bound_by_permissions()
    write_transcript(product.home, [line("a", 12_345)])
    product.run("scan")
    write_transcript(product.home, [line("b")], "new")
    subprocess.check_call(["chmod", "-R", "a-w", product.data])
    done = product.attempt(prefix=prefix)
    assert "12,355" in done.stdout
    assert "may be behind" in done.stderr
    assert product.attempt("scan", prefix=prefix).returncode == 1
    subprocess.check_call(["chmod", "-R", "u+w", product.data])


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let an open file be replaced")
def test_files_that_change_during_a_read_end_as_if_they_had_not(local, monkeypatch):
    monkeypatch.setattr(tail, "PASS_BYTES", 50_000)
    monkeypatch.setattr(tail, "BUFFER_BYTES", 4096)
    lines = [line(n, n + 1, arguments="x" * 500) for n in range(300)]
    path, rng, done = write_transcript(local.home, lines), random.Random(0), threading.Event()
    whole = path.read_bytes()

    def disturb():
        while not done.wait(0.001):
            fault = rng.choice(["truncate", "replace", "delete", "rewrite"])
            if fault == "delete":
                path.unlink(missing_ok=True)
            elif fault == "truncate" and path.exists():
                os.truncate(path, rng.randrange(path.stat().st_size + 1))
            elif fault == "rewrite":
                path.write_bytes(whole)
            else:
                path.with_suffix(".new").write_bytes(json_lines(lines[rng.randrange(300) :]))
                path.with_suffix(".new").replace(path)

    with ThreadPoolExecutor() as pool:
        disturbing = pool.submit(disturb)
        try:
            for _ in range(15):
                local.scan()
        finally:
            done.set()
    disturbing.result()
    path.write_bytes(whole)
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([(n + 1, 10) for n in range(300)], [])


def test_racing_commands_give_the_store_of_one_after_another(product):
    exports = workload.make(product.home, 4, 50)
    saved = product.root / "saved.jsonl"
    saved.write_bytes(b"\n".join(body for *_, body in exports))
    commands = [["scan"], ["import", saved], ["report"], ["rebuild"]]
    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(lambda args: product.run(*args), commands))
    raced = workload.snapshot(product)
    (product.data / "ledger.duckdb").unlink()
    shutil.rmtree(product.data / "published")
    for args in commands[:2]:
        product.run(*args)
    assert workload.snapshot(product) == raced


def test_a_clock_that_jumps_by_years_hides_nothing(product):
    library = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    need(library, "libfaketime is not installed")
    clock = product.root / "clock"
    clock.write_text("+0")
    faked = [f"LD_PRELOAD={library[0]}", f"FAKETIME_TIMESTAMP_FILE={clock}", "FAKETIME_NO_CACHE=1"]
    faked += ["FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_FORCE_MONOTONIC_FIX=0", "NO_FAKE_STAT=1"]
    lines, expected = [], set()

    def all_are_stored():
        return stored(product) == expected

    with product.serving(prefix=["env", *faked]) as sidecar:
        for jump, written in (("+900d", 4 * 10**9), ("-900d", 10**6)):
            clock.with_suffix(".new").write_text(jump)
            clock.with_suffix(".new").replace(clock)
            lines.append(line(jump))
            os.utime(write_transcript(product.home, lines), (written, written))
            assert sidecar.post(export(stream_span(written, 5, 1))).status == 200
            expected |= {long_id(jump), long_id(written)}
            eventually(all_are_stored)
