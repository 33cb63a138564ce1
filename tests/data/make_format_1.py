"""Writes format-1.tar.xz. Run it with the Python of an install of 1d4bb35, with HOME=/home/dev.

The archive holds that release's data folder, the files and exports that it read, and what it
forwarded to a hub. The last export is acknowledged but still in the inbox.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from buddyledger.app.pipeline import Pipeline
from buddyledger.app.settings import Settings
from buddyledger.app.tokens import Tokens
from buddyledger.exporter.spans import Stamp, observation_span
from buddyledger.receiver.exports import Origin, read_export
from buddyledger.store import inbox
from buddyledger.store.ledger import Ledger

sys.path.append(str(Path(__file__).parent.parent))
from support import samples

RUNS = (
    *("2.163.0-agentlens/fork", "2.163.0-agentlens/subagent", "2.163.0-default/autocompact"),
    *("2.163.0-default/background", "2.191.1-default/fork", "2.191.1-default/subagent"),
)
here, home, root = Path(__file__).parent, Path.home(), Path(tempfile.mkdtemp())
for name in ("recordings", "recordings-2.191.1"):
    with tarfile.open(here / f"{name}.tar.xz") as archive:
        archive.extractall(root, filter="data")
exports = []
for run in RUNS:
    shutil.copytree(root / "recordings" / run / "home", home, dirs_exist_ok=True)
    exports += [p.read_bytes() for p in sorted((root / "recordings" / run).glob("otlp/*.json"))]
samples.write_ide_index(home / ".config/CodeBuddyExtension/Data", [samples.ide_request("turn")])
usage = {"gen_ai.usage.input_tokens": 70, "gen_ai.usage.output_tokens": 7}
chat = usage | {"gen_ai.request.model": "gpt-4o"}
named = samples.span("chat", 2, chat | {"gen_ai.response.id": samples.long_id("response")})
other = samples.export(samples.span("chat", 1, chat), named, resource={"service.name": "shop"})
last = samples.export(samples.stream_span("waiting", 500, 50))
exports += [json.dumps(other).encode(), json.dumps(last).encode()]

out = root / "out"
settings = Settings(data_dir=str(out / "data"))
settings.folder.mkdir(parents=True)
(out / "token").write_text(Tokens(settings.folder).create("read", "dev-01")[1])
ledger = Ledger.open(settings.folder, 128)
pipeline = Pipeline(settings, ledger)
pipeline.catch_up()
list(pipeline.scan(settings.roots()))
(out / "exports").mkdir()
for number, body in enumerate(exports):
    (out / "exports" / f"{number:03}.json").write_bytes(body)
    batch = read_export(body, "json", Origin(pipeline.machine), ["team"]).batch
    inbox.put(ledger.db, 1, batch) if body is exports[-1] else pipeline.take(batch)
spans = [observation_span(Stamp("dev-01", {}).on(o)) for o in ledger.observations_after(0, 10**6)]
(out / "forwarded.pb").write_bytes(encode_spans(spans).SerializeToString())
ledger.close()
shutil.copytree(home, out / "home")
with tarfile.open(here / "format-1.tar.xz", "w:xz") as archive:
    archive.add(out, ".")
