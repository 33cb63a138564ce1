"""Writes format-2.tar.xz. Run it with the Python of an install of 0af785d, with HOME=/home/dev.

The archive holds that release's data folder, and the files and exports of its calls. Some calls
were forgotten before their exports came, which are in `late/`. One export is still in the inbox.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from buddyledger.clients import CLIENTS
from buddyledger.receiver.exports import Origin, Readers, read_export
from buddyledger.store import inbox
from buddyledger.store.ledger import Ledger

sys.path.append(str(Path(__file__).parent.parent))
from support import samples

KEPT = ("recordings/2.191.1-default/fork", "0.24.4/tools", "2.1.358/tools")
FORGOTTEN = ("0.177.4/retry", "recordings/2.191.1-default/tools")
here, home, root = Path(__file__).parent, Path.home(), Path(tempfile.mkdtemp())
out = root / "out"
for name in ("recordings-2.191.1", "codex", "qwen-code", "claude-code"):
    with tarfile.open(here / f"{name}.tar.xz") as archive:
        archive.extractall(root, filter="data")


def run(*args):
    command = [sys.executable, "-P", "-m", "buddyledger", "--data-dir", out / "data", *args]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def add(runs, folder):
    (out / folder).mkdir(parents=True)
    for number, name in enumerate(runs):
        shutil.copytree(root / name / "home", home, dirs_exist_ok=True)
        for path in (root / name).glob("otlp/*.json"):
            if ".metrics." not in path.name:
                shutil.copy(path, out / folder / f"{number}-{path.name}")


add(FORGOTTEN, "late")
in_turn = samples.line("in a turn", data={"conversationRequestId": samples.long_id("turn")})
samples.write_transcript(home, [in_turn])
run("forget", "--all", "--yes")

add(KEPT, "exports")
samples.write_ide_index(home / ".config/CodeBuddyExtension/Data", [samples.ide_request("turn")])
# Without any time, these lines took their file's, and counted beside their calls.
(usage,) = home.glob(".qwen/usage/*.jsonl")
lines = [json.loads(line) | {"timestamp": None} for line in usage.read_bytes().splitlines()]
usage.write_bytes(samples.json_lines(lines))
subprocess.run(["touch", "-d", "2026-06-01", usage], check=True)
run("import", *sorted(out.glob("exports/*")))
run("scan")
(out / "token").write_text(run("token", "create", "--scope", "read", "--user", "dev-01").strip())

waiting = json.dumps(samples.export(samples.stream_span("waiting", 500, 50))).encode()
ledger = Ledger.open(out / "data", 128)
inbox.put(ledger.db, 0, read_export(waiting, "json", Origin(), Readers(CLIENTS, ["team"])).batch)
ledger.close()
shutil.copytree(home, out / "home")
with tarfile.open(here / "format-2.tar.xz", "w:xz") as archive:
    archive.add(out, ".")
