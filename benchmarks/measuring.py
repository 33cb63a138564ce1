"""Time and memory of a process with its children, as Linux reports them."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def timed(command: Sequence[str | Path], env: Mapping[str, str], *, memory: bool = False) -> Run:
    """Sampling memory costs time, so it is done only when asked for."""
    started, peak, done = time.perf_counter(), 0.0, threading.Event()
    process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE)

    def sample() -> None:
        nonlocal peak
        while memory and not done.wait(0.05):
            peak = max(peak, resident_megabytes(process.pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    output, _ = process.communicate()
    seconds = time.perf_counter() - started
    done.set()
    sampler.join()
    if process.returncode:
        raise SystemExit(f"{command[0]} exited with {process.returncode}")
    return Run(seconds, peak, output)


def resident_megabytes(pid: int) -> float:
    pages = 0
    for member in _family(pid):
        with suppress(OSError):
            pages += int(Path(f"/proc/{member}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _family(int(child))
