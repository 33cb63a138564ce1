"""Runs of the real CodeBuddy CLI against a scripted model server.

Each holds the client's files, its OTLP exports, and `ledger.jsonl`: what the server billed.
"""

import json
import shutil
import tarfile
from collections import Counter
from pathlib import Path

DATA = Path(__file__).parent.parent / "data"


def unpack(folder, name="recordings"):
    with tarfile.open(DATA / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return sorted(path.parent for path in folder.rglob("ledger.jsonl"))


def copy_files(recordings, home, folders=("projects", "traces")):
    for recording in recordings:
        for name in folders:
            if (source := recording / "home" / ".codebuddy" / name).exists():
                shutil.copytree(source, home / ".codebuddy" / name, dirs_exist_ok=True)


def exports(recordings):
    return [path for recording in recordings for path in sorted(recording.glob("otlp/*.json"))]


def billed(recordings):
    """The requests that the server answered with counts."""
    lines = (line for r in recordings for line in (r / "ledger.jsonl").read_text().splitlines())
    return [call for call in map(json.loads, lines) if call["input_tokens"] is not None]


def counts(calls):
    pairs = ((call["input_tokens"], call["output_tokens"]) for call in calls)
    return Counter(pair for pair in pairs if pair[0] is not None)


def knowable(recordings):
    """The billed counts that the client reported anywhere: all but one compaction of 2.118.2."""
    lost = [r for r in recordings if r.parts[-2:] == ("2.118.2", "autocompact")]
    unreported = [call for call in billed(lost) if call["purpose"] != "conversation"]
    return counts(billed(recordings)) - counts(unreported)
