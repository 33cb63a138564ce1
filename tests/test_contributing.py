"""The walk through adding a client, followed to an installed package."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.samples import write

GUIDE = (Path(__file__).parent.parent / "CONTRIBUTING.md").read_text(encoding="utf-8")


@pytest.mark.installs
def test_the_example_plugin_installs_and_counts_each_call_once(product):
    root, site = product.root, product.root / "site"
    for name, text in re.findall(r"Save\s[^`]*`([^`]+)`[^`]*```\w+\n(.*?)^```", GUIDE, re.S | re.M):
        write(root / "heron" / name, text.encode())
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
    subprocess.run([*pip, root / "heron"], check=True)
    (root / "heron" / "buddyledger_heron.py").unlink()
    home = str(root / "heron" / "samples")
    product.env |= {"PYTHONPATH": str(site), "HOME": home, "USERPROFILE": home}
    product.root = root / "heron"

    lines = re.search(r"^```console\n(.*?)^```", GUIDE, re.S | re.M)[1].splitlines()
    outputs = [product.run(*shlex.split(line)[2:]) for line in lines if line.startswith("$ ")]
    shown = [line for line in lines if not line.startswith("$ ")]
    assert outputs[-1].removeprefix("\ufeff").splitlines() == shown
    test = [sys.executable, "-m", "pytest", "test_heron.py"]
    subprocess.run(test, cwd=product.root, env=product.env, check=True)
