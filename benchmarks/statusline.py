"""The status line's CPU time while a sidecar runs, beside that of starting Python."""

import json
import resource
import subprocess
import sys
from pathlib import Path
from statistics import median

import corpus

from buddyledger.app.result_cache import files
from buddyledger.store import layout
from support.product import COMMAND, Product, eventually

ROUNDS = 21


def measure(root: Path, recordings: Path) -> dict[str, object]:
    product = Product(root)
    corpus.write_home(product.home, corpus.codebuddy(recordings), 100)
    (row,) = product.json("--by", "session", "--limit", 1)["rows"]
    session = json.dumps({"session_id": row["session"]}).encode()

    def milliseconds(*command: str | None) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, env=product.env, input=session, capture_output=True, check=True)
        return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1000

    commands = (COMMAND, "statusline"), (sys.executable, "-c", "import click, msgspec")
    with product.serving():
        product.run("statusline", stdin=session)
        eventually(lambda: files.is_held(product.data / layout.STATUS_LOCK))
        assert f"{row['credits']:,.2f} cr" in product.run("statusline", stdin=session)
        rounds = [[milliseconds(*command) for command in commands] for _ in range(ROUNDS)]
    line, python = map(median, zip(*rounds, strict=True))
    return {"statusline, CPU ms": line, "Python, CPU ms": python, "ratio": line / python}
