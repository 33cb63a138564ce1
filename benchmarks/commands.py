"""Whole commands that no peer has: importing, listing every call, and the other everyday ones."""

import json
import shutil
from pathlib import Path
from statistics import median

import corpus
import synthetic
from measuring import timed

from support.product import COMMAND, Product
from support.samples import export, json_lines, stream_span, write

FILES, LISTED_CALLS = 500, 300_000
_EVERYDAY = (
    *("overview", "models", "sessions", "why month", "coverage", "limits", "budget", "doctor"),
    *("report --calls", "report --by tool", "report --speed", "scan", "config"),
)


def importing(root: Path, recordings: Path) -> dict[str, object]:
    product = Product(root)
    exports = [export(stream_span(n, 9000 + n, 100, at=n * 30_000)) for n in range(FILES)]
    ways = {
        "many": [write(root / f"{n}.json", json_lines([one])) for n, one in enumerate(exports)],
        "one": [write(root / "all.jsonl", json_lines(exports))],
    }

    def seconds(paths: list[Path]) -> float:
        shutil.rmtree(product.data, ignore_errors=True)
        run = timed([COMMAND, "import", *paths], product.env)
        assert product.rows("SELECT count(*) FROM calls") == [(FILES,)]
        return run.seconds

    many, one = map(median, zip(*(map(seconds, ways.values()) for _ in range(5)), strict=True))
    return {"many_seconds": many, "one_seconds": one, "many_ratio": many / one}


def listing(root: Path, recordings: Path) -> dict[str, object]:
    product, figures = Product(root), {}
    synthetic.fill(product.data, LISTED_CALLS)
    for form in ("json", "csv"):
        run = timed([COMMAND, "--calls", "--format", form], product.env, memory=True)
        rows = run.output.count(b'"call_id":') if form == "json" else run.output.count(b"\n") - 1
        assert rows == LISTED_CALLS
        figures |= {f"{form}_seconds": run.seconds, f"{form}_megabytes": run.megabytes}
    return figures


def each_command(root: Path, recordings: Path) -> dict[str, object]:
    """Over the 1.3 GB home, once it has been read, and without a saved result."""
    product = Product(root)
    product.configure("monthly_credits = 1e9")
    truth = corpus.write_home(product.home, corpus.codebuddy(recordings), 1000)
    assert json.loads(product.run("--json"))["total"]["calls"] == truth["calls"]

    def seconds(command: str) -> float:
        (product.data / "last-report.json").unlink(missing_ok=True)
        return timed([COMMAND, *command.split()], product.env).seconds

    return {command: median(seconds(command) for _ in range(3)) for command in _EVERYDAY}
