"""Reading files: at ten times the size, and idle."""

import os
import shutil
import time
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median

import corpus
from measuring import cpu_seconds, resident_megabytes
from peers import report

from buddyledger.store.published.reader import open_published
from support.local import files_in
from support.product import Product, eventually
from support.samples import line, write_transcript

IDLE_FILES = 10_000
_FILES_A_FOLDER = 100
_HOMES = (
    "recordings/recordings/2.163.0-agentlens/retry",
    *("claude-code/2.1.358/tools", "codex/0.177.4/tools"),
    *("gemini-cli/0.72.0/tools", "qwen-code/0.24.4/tools"),
)


def at_size(root: Path, recordings: Path) -> dict[str, object]:
    figures: dict[str, float] = {}
    sample = corpus.codebuddy_transcripts(recordings)
    for name, megabytes in (("1_gb", 1000), ("10_gb", 10_000), ("one_1_gb_file", 1000)):
        product = Product(root / name)
        truth = corpus.write_home(product.home, sample, megabytes, one_file="file" in name)
        runs = []
        for _ in range(3):
            shutil.rmtree(product.data, ignore_errors=True)
            _drop_from_page_cache(product.home)
            runs.append(report(product, truth, memory=True))
        figures[f"{name}_seconds"] = median(run.seconds for run in runs)
        figures[f"{name}_megabytes"] = max(run.megabytes for run in runs)
        shutil.rmtree(product.root)
    return {**figures, "10_gb_to_1_gb": figures["10_gb_seconds"] / figures["1_gb_seconds"]}


def _drop_from_page_cache(home: Path) -> None:
    """It may hold the small input and not the large, which would pass for a cost of the size."""
    for path in home.rglob("*.jsonl"):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _copy_transcripts(recordings: Path, home: Path) -> None:
    """An equal share for each client: one recorded transcript, under many names and projects."""
    samples = []
    for recorded in (recordings / name / "home" for name in _HOMES):
        paths = (
            Path(file.path) for file in files_in(recorded) if file.format.source == "transcript"
        )
        samples.append((recorded, max(paths, key=lambda path: path.stat().st_size)))
    for n, (recorded, path) in islice(zip(count(), cycle(samples)), IDLE_FILES):
        *folders, name = path.relative_to(recorded).parts
        project = -2 if folders[-1] == "chats" else -1
        folders[project] += str(n // (_FILES_A_FOLDER * len(samples)))
        copy = home.joinpath(*folders, name).with_stem(f"{path.stem[:-5]}{n:05}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
    assert len(files_in(home)) == IDLE_FILES


def idle(root: Path, recordings: Path) -> dict[str, object]:
    """A sidecar that has read 10,000 files, for a minute. Then the delay of one more call.

    The first one reads them all itself, and the second finds them read.
    """
    product = Product(root)
    _copy_transcripts(recordings, product.home)

    def published_calls() -> int:
        with open_published(product.data / "published") as db:
            return int(db.execute("SELECT count(*) FROM calls").fetchall()[0][0])

    def watch(name: str) -> dict[str, object]:
        with product.serving() as sidecar:
            assert len(product.json("--by", "product")["rows"]) == len(_HOMES)
            time.sleep(30)
            pid, calls = sidecar.process.pid, published_calls()
            before = cpu_seconds(pid)
            time.sleep(60)
            figures = {"percent_of_a_core": (cpu_seconds(pid) - before) / 60 * 100}
            figures["megabytes"] = resident_megabytes(pid)
            started = time.perf_counter()
            write_transcript(product.home, [line(name, model="kimi-k2.5")], name)
            eventually(lambda: published_calls() == calls + 1)
            figures["new_call_seconds"] = time.perf_counter() - started
        return {f"{name}_{figure}": value for figure, value in figures.items()}

    return watch("first") | watch("restarted")
