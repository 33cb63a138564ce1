"""Measures buddyledger and checks every total it prints. docs/performance.md has the method.

Usage: python benchmarks/run.py [NAME...]
"""

import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import commands
import exports
import files
import flood
import page
import pairing
import peers
import statusline
import targets
import upkeep

from support.recordings import unpack

ARCHIVES = (
    "recordings",
    "recordings-2.191.1",
    "claude-code",
    "codex",
    "gemini-cli",
    "qwen-code",
    "opencode",
    "copilot",
)
BENCHMARKS = {
    "codebuddy": peers.codebuddy,
    "transcripts": peers.codebuddy_transcripts,
    "claude": peers.claude_code,
    "small": peers.small_home,
    "others": peers.other_clients,
    "import": commands.importing,
    "calls": commands.listing,
    "commands": commands.each_command,
    "size": files.at_size,
    "idle": files.idle,
    "status": statusline.measure,
    "exports": exports.throughput,
    "large": exports.large_store,
    "upkeep": lambda root, recordings: upkeep.beside_release(root),
    "forget": lambda root, recordings: upkeep.forgetting(root),
    "flood": lambda root, recordings: flood.measure(root),
    "pairing": lambda root, recordings: pairing.measure(root),
    "page": lambda root, recordings: page.measure(root),
}


def main() -> None:
    names = sys.argv[1:] or list(BENCHMARKS)
    if set(names) - BENCHMARKS.keys():
        sys.exit(f"Choose from: {', '.join(BENCHMARKS)}")
    figures = {}
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            recordings = Path(folder, "recordings")
            for archive in ARCHIVES:
                unpack(recordings / archive, archive)
            for figure, value in BENCHMARKS[name](Path(folder, name), recordings).items():
                figures[f"{name} {figure}"] = value
                shown = f"{value:,.2f}" if isinstance(value, float) else value
                print(f"{name:<10} {figure:<40} {shown}", flush=True)
    print("", *targets.table(figures), sep="\n")


if __name__ == "__main__":
    main()
