"""`kill -9` at random moments. Afterwards the store equals that of an undisturbed run.

The long run: pytest tests/pipeline/test_kills.py -m slow --kills 200 --seed 1
"""

import math
import random
import shutil
import subprocess
import tarfile
import threading
import time
from contextlib import nullcontext
from http.client import HTTPException
from pathlib import Path

import pytest

from support import log_exports, workload
from support.product import COMMAND, Product, eventually

pytestmark = pytest.mark.slow

VICTIMS = 7
DATA = Path(__file__).parents[1] / "data"
PRICE = "[[prices]]\ninput = {}\noutput = 0\n"


class Trial:
    """Runs one piece of work undisturbed, then again and again with a kill in the middle."""

    def __init__(self, root, config, phase):
        self.product = Product(root)
        self.product.configure(PRICE.format(1))
        self.exports = workload.make(self.product.home, 12, 200)
        self._rng = random.Random(config.getoption("seed") + phase)
        self._kills = math.ceil(config.getoption("kills") / VICTIMS)
        self.watched = workload.watched
        self._start = root / "start"

    def repeat(self, work, finish):
        """`work(delay)` says whether the kill cut it short, or without a delay how long it took."""
        shutil.copytree(self.product.data, self._start)
        seconds = work(None)
        expected, landed = workload.snapshot(self.product), 0
        while landed < self._kills:
            shutil.rmtree(self.product.data)
            shutil.copytree(self._start, self.product.data)
            delay = self._rng.uniform(0, seconds)
            with self.watched(self.product):
                cut_short = work(delay)
                finish()
            assert workload.snapshot(self.product) == expected
            landed += cut_short
            seconds *= 1 if cut_short else 0.9

    def repeat_command(self, *args):
        def work(delay):
            lock = self.product.data / "writer.lock"
            lock.unlink(missing_ok=True)
            process = subprocess.Popen(
                [COMMAND, *args], env=self.product.env, stdout=subprocess.DEVNULL
            )
            eventually(lambda: lock.exists() or process.poll() is not None)
            started = time.monotonic()
            try:
                assert process.wait(delay) == 0
            except subprocess.TimeoutExpired:
                process.kill()
                return process.wait() != 0
            return delay is None and time.monotonic() - started

        self.repeat(work, lambda: self.product.run(*args))


@pytest.fixture
def trial(tmp_path, pytestconfig, request):
    return Trial(tmp_path, pytestconfig, request.node.name)


def test_while_scanning(trial):
    trial.product.run("sql", "SELECT 1")
    trial.repeat_command("scan")


def test_while_publishing(trial):
    trial.product.run("scan")
    trial.product.configure(PRICE.format(2))
    trial.repeat_command("sql", "SELECT 1")


def test_while_rebuilding(trial):
    trial.product.run("scan")
    trial.product.configure(f"trust = ['trace']\n{PRICE.format(1)}")
    trial.repeat_command("rebuild")


def test_while_forgetting(trial):
    trial.product.run("scan")
    trial.watched = lambda product: workload.watched(product, erasing=True)
    trial.repeat_command("forget", "--until", "2026-11-15", "--yes")


@pytest.mark.parametrize("released", [1, 2])
def test_while_migrating(trial, released):
    with tarfile.open(DATA / f"format-{released}.tar.xz") as archive:
        store = [member for member in archive if Path(member.name).parts[:1] == ("data",)]
        archive.extractall(trial.product.root, store, filter="data")
    trial.watched = lambda product: nullcontext()  # Its files have the columns of that release.
    trial.repeat_command("sql", "SELECT 1")


def test_while_receiving(trial):
    product, acknowledged = trial.product, []
    product.run("sql", "SELECT 1")

    def send(sidecar, exports):
        for name, signal, body in exports:
            try:
                assert log_exports.post(sidecar, body, signal=signal).status == 200
            except (OSError, HTTPException):
                return
            acknowledged.append(name)

    def work(delay):
        acknowledged.clear()
        sidecar, started = product.start(), time.monotonic()
        senders = [
            threading.Thread(target=send, args=(sidecar, trial.exports[n::2])) for n in (0, 1)
        ]
        for sender in senders:
            sender.start()
        if delay is not None:
            time.sleep(delay)
            sidecar.kill()
        for sender in senders:
            sender.join()
        if delay is None:
            product.run("scan")
            sidecar.stop()
        return delay is not None or time.monotonic() - started

    def finish():
        kept = product.rows("""SELECT if(source = 'log', session_id, request_id)
            FROM observations WHERE source IN ('log', 'span')""")
        assert {(name,) for name in acknowledged} <= set(kept)
        # As a client would, send again only what was not acknowledged.
        with product.serving() as sidecar:
            send(sidecar, [export for export in trial.exports if export[0] not in acknowledged])
            product.run("scan")

    trial.repeat(work, finish)
