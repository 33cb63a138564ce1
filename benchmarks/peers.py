"""Reports over homes with 1 GB of transcripts, beside the tools that users have today."""

import json
import random
import shutil
import subprocess
import tarfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import corpus
import replays
from measuring import Run, timed

from support.product import COMMAND, Product

ROUNDS = 5
_SETTLE_SECONDS = 1.5  # A person takes longer than this to ask after a call.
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


def _ccusage(client: str) -> Peer:
    arguments = [client, "daily", "--json", "--offline"]
    return Peer("ccusage", "@ccusage/ccusage-linux-x64@20.0.24", arguments, _ccusage_totals)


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
    run = timed([COMMAND, "report", "--format", "json"], product.env, memory=memory)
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


def _start_afresh(product: Product) -> None:
    for folder in (product.data, product.home / ".config", product.home / ".cache"):
        shutil.rmtree(folder, ignore_errors=True)


def _compare(
    root: Path, sample: corpus.Sample, peers: list[Peer], megabytes: int = 1000
) -> dict[str, object]:
    """The programs take turns, so that all meet the same machine. Files are in the page cache."""
    product, rng = Product(root), random.Random(1)
    truth = corpus.write_home(product.home, sample, megabytes)
    figures: dict[str, object] = {"calls": truth["calls"]}
    programs = [_install(peer, root / peer.name) for peer in peers]
    peer_env = product.env | {"TOKSCALE_PRICING_CACHE_ONLY": "1"}
    runs: dict[tuple[str, str], list[Run]] = defaultdict(list)

    def take_turns(state: str, *, memory: bool = False) -> None:
        runs["buddyledger", state].append(report(product, truth, memory=memory))
        for peer, program in zip(peers, programs, strict=True):
            run = timed([*_OFFLINE, program, *peer.arguments], peer_env, memory=memory)
            assert peer.totals(json.loads(run.output)).items() <= truth.items(), peer.name
            runs[peer.name, state].append(run)

    for round_number in range(ROUNDS + 1):
        for state in ("after_forget", "first", "again", "one_more")[not sample.trace :]:
            if state in _FIRST_REPORTS:
                _start_afresh(product)
            if state == "after_forget":
                _forget_another_call(product, sample)
            elif state == "one_more":
                truth = corpus.add_call(product.home, sample, rng, truth)
            take_turns(state, memory=round_number == 0)
    with product.serving():
        for _ in range(ROUNDS + 1):
            truth = corpus.add_call(product.home, sample, rng, truth)
            time.sleep(_SETTLE_SECONDS)
            take_turns("with_sidecar")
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
    return _compare(root, corpus.claude_code(recordings), [_tokscale("claude"), _ccusage("claude")])


def small_home(root: Path, recordings: Path) -> dict[str, object]:
    return _compare(root, corpus.codebuddy(recordings), [_tokscale("codebuddy")], 30)


def other_clients(root: Path, recordings: Path) -> dict[str, object]:
    """First reports. The peers' totals are not checked, since they miss or repeat these calls."""
    figures: dict[str, object] = {}
    for name, version in replays.RUNS.items():
        product, short = Product(root / name), name.partition("-")[0]
        truth = replays.write_home(product.home, recordings / name / version / "tools", 1000)
        env = product.env | {"TOKSCALE_PRICING_CACHE_ONLY": "1"}
        peers = {peer.name: peer for peer in (_tokscale(short), _ccusage(short))}
        commands = {
            peer.name: [*_OFFLINE, _install(peer, product.root / peer.name), *peer.arguments]
            for peer in peers.values()
        }
        times = defaultdict(list)
        for _ in range(3):
            _start_afresh(product)
            times["buddyledger"].append(report(product, truth).seconds)
            for peer, command in commands.items():
                run = timed(command, env)
                counted = peers[peer].totals(json.loads(run.output))["output_tokens"]
                figures[f"{name}_{peer}_share_of_output"] = counted / truth["output_tokens"]
                if counted:  # One that reads none of these files is no rival.
                    times[peer].append(run.seconds)
        seconds = {program: median(found) for program, found in times.items()}
        figures[f"{name}_calls"] = truth["calls"]
        figures |= {f"{name}_{program}_seconds": own for program, own in seconds.items()}
        figures[f"{name}_ratio"] = seconds.pop("buddyledger") / min(seconds.values())
        shutil.rmtree(product.root)
    return figures
