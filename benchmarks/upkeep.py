"""Backing up, rebuilding and forgetting on large stores, at the default memory.

Usage for another size: python benchmarks/upkeep.py CALLS
"""

import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import synthetic
from exports import LARGE_STORE
from measuring import resident_megabytes, timed

from support.product import Product
from support.samples import START, export, stream_span

_RELEASE = "0af785d"  # 0.2.0, whose times the targets are shares of.
_FILL = "import pathlib, sys, synthetic; synthetic.fill(pathlib.Path(sys.argv[1]), {calls})"
_STORED = "SELECT count(*), sum(total_tokens) FROM calls WHERE user_id IS NOT NULL"
# One user is a little of every block of the store, and the oldest month is all of a few.
_FILTERS = {
    "user": ("user_id = 'dev-7'", "--user", "dev-7"),
    "month": ("started_at < '{day}'", "--until", "{before}"),
}


@contextmanager
def _timing(product: Product, figures: dict[str, float]) -> Iterator[Callable[..., str]]:
    """Start a sidecar. Yields a function that times a command while ten exports a second arrive."""
    sent: list[int] = []

    def send(done: threading.Event, peaks: list[float]) -> None:
        while not done.wait(0.1):
            at = int(time.time() * 1000) - START
            sent.append(sidecar.post(export(stream_span(len(sent), 9000, 100, at=at))).status)
            peaks.append(resident_megabytes(sidecar.process.pid))

    def run(name: str, *args: str | Path) -> str:
        done, peaks = threading.Event(), []
        sender = threading.Thread(target=send, args=(done, peaks))
        sender.start()
        try:
            command = timed([product.command, *args], product.env, memory=True)
        finally:
            done.set()
            sender.join()
        figures[f"{name}_seconds"] = command.seconds
        figures[f"{name}_sidecar_megabytes"] = max(peaks)
        figures[f"{name}_command_megabytes"] = command.megabytes
        print(f"{name} took {command.seconds:,.0f} s", file=sys.stderr)
        return command.output.decode()

    with product.serving() as sidecar:
        yield run
        assert set(sent) == {200}
        assert product.rows("SELECT count(*) FROM calls WHERE user_id IS NULL") == [(len(sent),)]


def _backup_and_rebuild(product: Product) -> dict[str, float]:
    figures, copy = {}, Product(product.root / "copy", product.command)
    with _timing(product, figures) as run:
        stored = product.rows(_STORED)
        run("backup", "backup", copy.data)
        assert copy.rows(_STORED) == stored
        shutil.rmtree(copy.root)
        assert run("rebuild", "rebuild").startswith("Nothing changed")
    shutil.rmtree(product.root)
    return figures


def _filled_release(root: Path, calls: int) -> Product:
    """The release, installed from this repository, with a store that its own benchmarks made."""
    source, scripts = root / "source", root / "venv" / "bin"
    for command in (
        ["git", "clone", "--quiet", "--no-checkout", Path(__file__).parent.parent, source],
        ["git", "-C", source, "checkout", "--quiet", _RELEASE],
        [sys.executable, "-m", "venv", scripts.parent],
        [scripts / "python", "-m", "pip", "install", "--quiet", source],
    ):
        subprocess.run(command, check=True)
    product = Product(root / "user", str(scripts / "buddyledger"))
    env = product.env | {"PYTHONPATH": f"{source / 'benchmarks'}:{source / 'tests'}"}
    fill = [scripts / "python", "-c", _FILL.format(calls=calls), product.data]
    subprocess.run(fill, env=env, cwd=product.root, check=True)
    return product


def beside_release(root: Path, calls: int = LARGE_STORE) -> dict[str, float]:
    """The times of `backup` and `rebuild`, the release's times, and their ratios."""
    released = _backup_and_rebuild(_filled_release(root / "release", calls))
    product = Product(root / "now")
    synthetic.fill(product.data, calls)
    figures = _backup_and_rebuild(product)
    for name in ("backup", "rebuild"):
        figures[f"release_{name}_seconds"] = seconds = released[f"{name}_seconds"]
        figures[f"{name}_ratio"] = figures[f"{name}_seconds"] / seconds
    return figures


def forgetting(root: Path, calls: int = 1_000_000) -> dict[str, float]:
    product, figures = Product(root), {}
    synthetic.fill(product.data, calls)
    with _timing(product, figures) as run:
        stored = product.rows(_STORED)
        ((before, day),) = product.rows(
            "SELECT min(started_at)::DATE + 29 AS a, min(started_at)::DATE + 30 AS b FROM calls"
        )
        for name, terms in _FILTERS.items():
            condition, *flags = (term.format(before=before, day=day) for term in terms)
            left = product.rows(f"{_STORED} AND NOT {condition}")
            figures[f"{name}_calls"] = stored[0][0] - left[0][0]
            run(name, "forget", "--yes", *flags)
            stored = product.rows(_STORED)
            assert stored == left
    return figures


if __name__ == "__main__":
    for measure in (beside_release, forgetting):
        with tempfile.TemporaryDirectory() as folder:
            for figure, value in measure(Path(folder), int(sys.argv[1])).items():
                print(f"{figure:<40} {value:,.2f}")
