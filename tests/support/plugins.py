"""A plugin as pip leaves it, without the time that pip takes."""

import sys
from pathlib import Path
from types import ModuleType

from support.product import CANARY
from support.samples import START, json_lines, long_id, span, write

OTTER = Path(__file__).with_name("otter.py").read_text(encoding="utf-8")


def install(product, source=OTTER, name="otter"):
    """Returns the module's path."""
    site = product.root / "site"
    metadata = site / f"{name}_plugin-1.0.dist-info"
    write(metadata / "METADATA", f"Name: {name}-plugin\nVersion: 1.0\n".encode())
    points = f"[buddyledger.clients]\n{name} = {name}:CLIENT\n"
    write(metadata / "entry_points.txt", points.encode())
    product.env |= {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    return write(site / f"{name}.py", source.encode())


def changed(old, new):
    assert old in OTTER
    return OTTER.replace(old, new)


def client_of(source):
    """The plugin's client, in this process. Its functions can be pickled, as a module's can."""
    module = sys.modules["otter"] = ModuleType("otter")
    exec(compile(source, "otter.py", "exec"), vars(module))
    return module.CLIENT


def line(name, at, read_so_far, **fields):
    usual = {"cwd": "/srv/river", "read_so_far": read_so_far, "written": 5, "said": CANARY}
    return {"id": long_id(name), "at": START + at} | usual | fields


def write_diary(home, name, *lines):
    return write(home / ".otter" / "days" / f"{name}.diary", json_lines(lines))


def call(name, at, input_tokens):
    counts = {"gen_ai.usage.input_tokens": input_tokens, "gen_ai.usage.output_tokens": 5}
    return span("otter.call", name, counts, at=at)
