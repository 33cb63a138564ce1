"""Reports over homes with 1 GB of transcripts, beside the tools that users have today."""

import json
import random
import shutil
import subprocess
import tarfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import corpus
from measuring import Run, timed

from support.product import COMMAND, Product

ROUNDS = 7
_OFFLINE = ["unshare", "--map-root-user", "--net"]
_FIRST_REPORTS = ("first", "after_forget")
Totals = dict[str, int]


class Peer(NamedTuple):
    name: str
    package: str
    arguments: list[str]
    totals: Callable[[Any], Totals]


def _tokscale_totals(output: Any) -> Totals:
    def total(*names: str) -> int:
        return sum(entry[name] for entry in output["entries"] for name in names)

    return {
        "calls": total("messageCount"),
        "input_tokens": total("input", "cacheRead", "cacheWrite"),
        "output_tokens": total("output", "reasoning"),
        "cache_read_tokens": total("cacheRead"),
    }


def _ccusage_totals(output: Any) -> Totals:
    total = output["totals"]
    return {
        "input_tokens": total["totalTokens"] - total["outputTokens"],
        "output_tokens": total["outputTokens"],
        "cache_read_tokens": total["cacheReadTokens"],
    }


def _tokscale(client: str) -> Peer:
    arguments = ["--json", "-c", client, "--no-spinner"]
    return Peer("tokscale", "@tokscale/cli-linux-x64-gnu@4.17.0", arguments, _tokscale_totals)


_CCUSAGE = Peer(
    "ccusage",
    "@ccusage/ccusage-linux-x64@20.0.24",
    ["claude", "daily", "--json", "--offline"],
    _ccusage_totals,
)


def _install(peer: Peer, folder: Path) -> Path:
    folder.mkdir()
    pack = ["npm", "pack", "--silent", peer.package]
    subprocess.run(pack, cwd=folder, check=True, capture_output=True)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        archive.extractall(folder, filter="data")
    program = folder / "package" / "bin" / peer.name
    program.chmod(0o700)
    return program


def report(product: Product, truth: Totals, *, memory: bool = False) -> Run:
    run = timed([*_OFFLINE, COMMAND, "report", "--format", "json"], product.env, memory=memory)
    total = json.loads(run.output)["total"]
    assert {name: total[name] for name in truth} == truth, (total, truth)
    assert total["cost_usd"]
    return run


def _forget_another_call(product: Product, sample: corpus.Sample) -> None:
    """Leave a tombstone in the product's store, of a call from another home."""
    other = Product(product.root / "other")
    corpus.add_call(other.home, sample, random.Random("other"), {})
    other.run("forget", "--all", "--yes", "--data-dir", product.data)
    shutil.rmtree(other.root)


def _compare(root: Path, sample: corpus.Sample, peers: list[Peer]) -> dict[str, object]:
    """The programs take turns, so that all meet the same machine. Files are in the page cache."""
    product, rng = Product(root), random.Random(1)
    truth = corpus.write_home(product.home, sample, 1000)
    figures: dict[str, object] = {"calls": truth["calls"]}
    programs = [_install(peer, root / peer.name) for peer in peers]
    peer_env = product.env | {"TOKSCALE_PRICING_CACHE_ONLY": "1"}
    runs: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for round_number in range(ROUNDS + 1):
        memory = round_number == 0
        for state in ("after_forget", "first", "again", "one_more"):
            if state in _FIRST_REPORTS:
                for folder in (product.data, product.home / ".config", product.home / ".cache"):
                    shutil.rmtree(folder, ignore_errors=True)
            if state == "after_forget":
                _forget_another_call(product, sample)
            elif state == "one_more":
                truth = corpus.add_call(product.home, sample, rng, truth)
            for peer, program in zip(peers, programs, strict=True):
                run = timed([*_OFFLINE, program, *peer.arguments], peer_env, memory=memory)
                assert peer.totals(json.loads(run.output)).items() <= truth.items(), peer.name
                runs[peer.name, state].append(run)
            runs["buddyledger", state].append(report(product, truth, memory=memory))
    seconds = {key: median(run.seconds for run in found[1:]) for key, found in runs.items()}
    for (name, state), own in seconds.items():
        figures[f"{name}_{state}_seconds"] = own
        if state in _FIRST_REPORTS:
            figures[f"{name}_{state}_megabytes"] = runs[name, state][0].megabytes
        if name == "buddyledger":
            figures[f"{state}_ratio"] = own / min(seconds[peer.name, state] for peer in peers)
    return figures


def codebuddy(root: Path, recordings: Path) -> dict[str, object]:
    return _compare(root, corpus.codebuddy(recordings), [_tokscale("codebuddy")])


def codebuddy_transcripts(root: Path, recordings: Path) -> dict[str, object]:
    return _compare(root, corpus.codebuddy_transcripts(recordings), [_tokscale("codebuddy")])


def claude_code(root: Path, recordings: Path) -> dict[str, object]:
    return _compare(root, corpus.claude_code(recordings), [_tokscale("claude"), _CCUSAGE])
