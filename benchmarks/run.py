"""Measures buddyledger and checks every total it prints. docs/performance.md has the method.

Usage: python benchmarks/run.py [NAME...]
"""

import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import exports
import files
import flood
import page
import pairing
import statusline
import upkeep

from support.recordings import unpack

BENCHMARKS = {
    "peer": files.beside_the_peer,
    "size": files.at_size,
    "idle": files.idle,
    "status": statusline.measure,
    "exports": exports.throughput,
    "large": exports.large_store,
    "upkeep": lambda root, recording: upkeep.measure(root),
    "flood": lambda root, recording: flood.measure(root),
    "pairing": lambda root, recording: pairing.measure(root),
    "page": lambda root, recording: page.measure(root),
}


def main() -> None:
    names = sys.argv[1:] or list(BENCHMARKS)
    if set(names) - BENCHMARKS.keys():
        sys.exit(f"Choose from: {', '.join(BENCHMARKS)}")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            unpack(root)
            recording = root / "recordings" / "2.163.0-agentlens" / "retry"
            for figure, value in BENCHMARKS[name](root / name, recording).items():
                shown = f"{value:,.2f}" if isinstance(value, float) else value
                print(f"{name:<8} {figure:<40} {shown}", flush=True)


if __name__ == "__main__":
    main()
