"""The walk through adding a client, followed in a copy of the source."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

from support.samples import write

ROOT = Path(__file__).parent.parent
GUIDE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")


def block(language):
    (text,) = re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.S | re.M)
    return text


def copy_source(target):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for name in project["tool"]["setuptools"]["packages"]:
        if name.count(".") == 1:
            folder = name.removeprefix("buddyledger.")
            shutil.copytree(ROOT / folder, target / folder)
    shutil.copy(ROOT / "__init__.py", target)


def test_the_example_client_counts_each_call_once(product):
    source = product.root / "source" / "buddyledger"
    copy_source(source)
    write(source / "clients" / "heron" / "__init__.py", block("python").encode())
    listed = source / "clients" / "__init__.py"
    text = listed.read_text(encoding="utf-8").replace(" genai, ", " genai, heron, ")
    write(listed, text.replace("genai.CLIENT,", "heron.CLIENT, genai.CLIENT,").encode())
    write(product.home / ".heron" / "sessions" / "s1.jsonl", block("jsonl").encode())
    write(product.root / "logs.json", block("json").encode())
    product.env["PYTHONPATH"] = str(source.parent)

    lines = block("console").splitlines()
    outputs = [product.run(*shlex.split(line)[2:]) for line in lines if line.startswith("$ ")]
    shown = [line for line in lines if not line.startswith("$ ")]
    assert outputs[-1].removeprefix("\ufeff").splitlines() == shown
