"""Backing up, rebuilding and forgetting on the large store, at the default memory.

Usage for another size: python benchmarks/upkeep.py CALLS
"""

import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import synthetic
from exports import LARGE_STORE
from measuring import resident_megabytes, timed

from support.product import COMMAND, Product, Sidecar
from support.samples import START, export, stream_span

_RELEASE = "0af785d"  # 0.2.0, whose times the targets are shares of.
_STORED = "SELECT count(*), sum(total_tokens) FROM calls WHERE user_id IS NOT NULL"
# One user is a little of every block of the store, and the oldest month is all of a few.
_FILTERS = {
    "user": ("user_id = 'dev-7'", "--user", "dev-7"),
    "month": ("started_at < '{day}'", "--until", "{before}"),
}


@contextmanager
def _exporting(sidecar: Sidecar, sent: list[int], peaks: list[float]) -> Iterator[None]:
    """Ten exports a second. `sent` takes their statuses, and `peaks` the sidecar's memory."""
    done = threading.Event()

    def send() -> None:
        while not done.wait(0.1):
            at = int(time.time() * 1000) - START
            sent.append(sidecar.post(export(stream_span(len(sent), 9000, 100, at=at))).status)
            peaks.append(resident_megabytes(sidecar.process.pid))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        done.set()
        sender.join()


def measure(root: Path, calls: int = LARGE_STORE) -> dict[str, object]:
    product, figures, sent = Product(root), {}, []
    synthetic.fill(product.data, calls)

    def run(name: str, *args: str | Path) -> str:
        peaks: list[float] = []
        with _exporting(sidecar, sent, peaks):
            done = timed([COMMAND, *args], product.env, memory=True)
        figures[f"{name}_seconds"] = done.seconds
        figures[f"{name}_sidecar_megabytes"] = max(peaks)
        figures[f"{name}_command_megabytes"] = done.megabytes
        return done.output.decode()

    with product.serving() as sidecar:
        stored = product.rows(_STORED)
        run("backup", "backup", root / "copy" / "data")
        assert Product(root / "copy").rows(_STORED) == stored
        assert run("rebuild", "rebuild").startswith("Nothing changed")
        ((before, day),) = product.rows(
            "SELECT min(started_at)::DATE + 29 AS a, min(started_at)::DATE + 30 AS b FROM calls"
        )
        for name, terms in _FILTERS.items():
            condition, *flags = (term.format(before=before, day=day) for term in terms)
            left = product.rows(f"{_STORED} AND NOT {condition}")
            figures[f"forget_{name}_calls"] = stored[0][0] - left[0][0]
            run(f"forget_{name}", "forget", "--yes", *flags)
            stored = product.rows(_STORED)
            assert stored == left
        assert set(sent) == {200}
        assert product.rows("SELECT count(*) FROM calls WHERE user_id IS NULL") == [(len(sent),)]
    return figures


def beside_release(root: Path, calls: int = LARGE_STORE) -> dict[str, object]:
    """The figures, and two ratios to the times that the release's own benchmark then takes."""
    figures = measure(root / "now", calls)
    shutil.rmtree(root / "now")
    source, python = root / "release", root / "venv" / "bin" / "python"
    for command in (
        ["git", "clone", "--quiet", "--no-checkout", Path(__file__).parent.parent, source],
        ["git", "-C", source, "checkout", "--quiet", _RELEASE],
        [sys.executable, "-m", "venv", root / "venv"],
        [python, "-m", "pip", "install", "--quiet", source],
    ):
        subprocess.run(command, check=True)
    script, env = source / "benchmarks" / "upkeep.py", Product(root / "user").env
    printed = timed([python, script, str(calls)], env).output.decode()
    released = dict(line.replace(",", "").split() for line in printed.splitlines())
    for name in ("backup", "rebuild"):
        figures[f"{name}_ratio"] = figures[f"{name}_seconds"] / float(released[f"{name}_seconds"])
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for figure, value in beside_release(Path(folder), int(sys.argv[1])).items():
            print(f"{figure:<40} {value:,.2f}")
