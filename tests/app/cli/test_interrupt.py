"""Ctrl-C ends a command at once and without a traceback."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows cannot signal a single process")

ENDLESS = "SELECT count(*) FROM range(10000000000000) WHERE hash(range) = 1"
# The signal arrives during an endless query, or becomes another error as it does in DuckDB.
PROGRAM = f"""
import os, signal, sys, threading
from buddyledger.app.cli import main
from buddyledger.app.cli.commands import coverage, sql

def endless(db, *arguments):
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    db.execute({ENDLESS!r}).fetchall()

def converted(db, *arguments, **options):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise RuntimeError("Query interrupted") from None

signal.signal(signal.SIGINT, signal.default_int_handler)
sql.run_query, coverage.coverage = endless, converted
main.main()
"""


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [(["sql", "SELECT 1"], -signal.SIGINT, ""), (["coverage"], 1, "Aborted!")],
)
def test_ctrl_c_during_a_query(product, arguments, code, said):
    command = [sys.executable, "-c", PROGRAM, *arguments]
    done = subprocess.run(command, env=product.env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.strip()) == (code, said)
