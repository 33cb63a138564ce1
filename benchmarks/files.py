"""Reading transcripts: beside tokscale, at ten times the size, and idle."""

import json
import shutil
import subprocess
import tarfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from corpus import write_home
from measuring import Run, cpu_seconds, resident_megabytes, timed

from buddyledger.store.reader import open_published
from support.product import COMMAND, Product, eventually
from support.samples import json_lines, line, write, write_transcript

PEER = "@tokscale/cli-linux-x64-gnu@4.17.0"
ROUNDS = 5
_OFFLINE = ["unshare", "--map-root-user", "--net"]


def _report(product: Product, truth: dict[str, int], *, memory: bool = False) -> Run:
    run = timed([*_OFFLINE, COMMAND, "report", "--format", "json"], product.env, memory=memory)
    total = json.loads(run.output)["total"]
    assert {name: total[name] for name in truth} == truth, (total, truth)
    assert total["cost_usd"]
    return run


def _peer_totals(output: bytes) -> dict[str, int]:
    entries: list[dict[str, Any]] = json.loads(output)["entries"]

    def total(*names: str) -> int:
        return sum(entry[name] for entry in entries for name in names)

    return {
        "calls": total("messageCount"),
        "input_tokens": total("input", "cacheRead", "cacheWrite"),
        "output_tokens": total("output", "reasoning"),
        "cache_read_tokens": total("cacheRead"),
    }


def _install_peer(root: Path) -> Path:
    subprocess.run(["npm", "pack", "--silent", PEER], cwd=root, check=True, capture_output=True)
    with tarfile.open(next(root.glob("tokscale-*.tgz"))) as archive:
        archive.extractall(root, filter="data")
    return root / "package" / "bin" / "tokscale"


def beside_the_peer(root: Path, recording: Path) -> dict[str, object]:
    """The two take turns, so that both meet the same machine. Files are in the page cache."""
    product = Product(root)
    truth = write_home(product.home, recording, 1000)
    peer = [*_OFFLINE, _install_peer(root), "--json", "-c", "codebuddy", "--no-spinner"]
    peer_env = product.env | {"TOKSCALE_PRICING_CACHE_ONLY": "1"}
    runs: dict[str, list[Run]] = {}
    for round_number in range(ROUNDS + 1):
        for folder in (product.data, product.home / ".config", product.home / ".cache"):
            shutil.rmtree(folder, ignore_errors=True)
        memory = round_number == 0
        for state in ("first", "again"):
            runs.setdefault(f"tokscale_{state}", []).append(timed(peer, peer_env, memory=memory))
            runs.setdefault(state, []).append(_report(product, truth, memory=memory))
    seconds = {name: median(run.seconds for run in found[1:]) for name, found in runs.items()}
    peer_totals = _peer_totals(runs["tokscale_first"][0].output)
    return {
        "calls": truth["calls"],
        **{f"{name}_seconds": value for name, value in seconds.items()},
        **{f"{s}_ratio": seconds[s] / seconds[f"tokscale_{s}"] for s in ("first", "again")},
        **{f"{name}_megabytes": runs[name][0].megabytes for name in ("first", "tokscale_first")},
        "tokscale_error": {name: peer_totals[name] - truth[name] for name in truth},
    }


def at_size(root: Path, recording: Path) -> dict[str, object]:
    figures: dict[str, object] = {}
    for name, megabytes in (("1_gb", 1000), ("10_gb", 10_000), ("one_1_gb_file", 1000)):
        product = Product(root / name)
        truth = write_home(product.home, recording, megabytes, one_file="file" in name)
        run = _report(product, truth, memory=True)
        figures |= {f"{name}_seconds": run.seconds, f"{name}_megabytes": run.megabytes}
        shutil.rmtree(product.root)
    return figures


def idle(root: Path, recording: Path) -> dict[str, object]:
    """A sidecar that has read 10,000 files, for a minute. Then the delay of one more call."""
    product = Product(root)
    for n in range(10_000):
        path = product.home / ".codebuddy" / "projects" / f"app-{n % 100}" / f"{n}.jsonl"
        write(path, json_lines([line(n, model="kimi-k2.5")]))

    def published_calls() -> int:
        with open_published(product.data / "published") as db:
            return int(db.execute("SELECT count(*) FROM calls").fetchall()[0][0])

    with product.serving() as sidecar:
        eventually(lambda: published_calls() == 10_000)
        time.sleep(30)
        pid = sidecar.process.pid
        before = cpu_seconds(pid)
        time.sleep(60)
        figures = {"percent_of_a_core": (cpu_seconds(pid) - before) / 60 * 100}
        figures["megabytes"] = resident_megabytes(pid)
        started = time.perf_counter()
        write_transcript(product.home, [line("new", model="kimi-k2.5")])
        eventually(lambda: published_calls() == 10_001)
        return {**figures, "new_call_seconds": time.perf_counter() - started}
