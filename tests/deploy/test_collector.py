"""The Collector's configuration. No Collector runs: its allow-lists are applied here instead."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from buddyledger.internal.addresses import is_loopback
from buddyledger.receiver.exports import Origin, read_export
from support import recordings as recorded
from support import samples
from support.local import READERS
from support.product import CANARY

PATH = Path(__file__).parents[2] / "deploy" / "collector" / "config.yaml"
CONFIG = yaml.safe_load(PATH.read_text())
PIPELINES = CONFIG["service"]["pipelines"]
CONTEXTS = ("resource", "span", "spanevent", "log")
STATEMENTS = CONFIG["processors"]["transform/no_content"]


def visits(export, context):
    """What a statement of this context sees, each time that the Collector runs it."""
    for group in export.get("resourceSpans") or export["resourceLogs"]:
        resource = {"resource": group["resource"]}
        spans = [span for scope in group.get("scopeSpans", []) for span in scope["spans"]]
        logs = [log for scope in group.get("scopeLogs", []) for log in scope["logRecords"]]
        events = [{"span": s, "spanevent": e} for s in spans for e in s.get("events", [])]
        items = {
            "resource": [{}],
            "span": [{"span": span} for span in spans],
            "spanevent": events,
            "log": [{"log": log} for log in logs],
        }
        yield from (resource | item for item in items[context])


def transform(export, groups):
    if isinstance(groups[0], str):  # A flat list has one context: the lowest that it names.
        context = [name for name in CONTEXTS if f"({name}." in "".join(groups)][-1]
        groups = [{"context": context, "statements": groups}]
    for group in groups:
        for seen in visits(export, group["context"]):
            for statement in group["statements"]:
                execute(statement, seen)


def execute(statement, items):
    if statement == 'set(span.status.message, "")':
        items["span"].setdefault("status", {})["message"] = ""
        return
    if statement == 'set(log.body, "")':
        items["log"]["body"] = {"stringValue": ""}
        return
    if blanked := re.fullmatch(
        r'set\((log\.attributes\["(.+)"\]), ""\) where \1 != nil', statement
    ):
        for attribute in items["log"]["attributes"]:
            if attribute["key"] == blanked[2]:
                attribute["value"] = {"stringValue": ""}
        return
    name, keys = re.fullmatch(r"keep_keys\((\w+)\.attributes, (\[.*\])\)", statement).groups()
    kept = json.loads(keys)
    items[name]["attributes"] = [a for a in items[name].get("attributes", []) if a["key"] in kept]


def exports_of(runs, signal):
    paths = (path for run in runs for path in sorted(run.glob(f"otlp/*.{signal}.json")))
    return [json.loads(path.read_bytes()) for path in paths]


def test_pipelines_use_exactly_what_is_defined():
    for kind in ("receivers", "processors", "exporters"):
        assert {name for p in PIPELINES.values() for name in p[kind]} == CONFIG[kind].keys()


def test_whole_spans_stay_on_loopback():
    listening = [p["endpoint"] for p in CONFIG["receivers"]["otlp"]["protocols"].values()]
    (whole,) = (
        p
        for p in PIPELINES.values()
        if "transform/no_content" not in p["processors"] and p["exporters"] != ["nop"]
    )
    assert whole["processors"] == ["memory_limiter"]
    sending = [
        urlsplit(CONFIG["exporters"][name]["endpoint"]).netloc for name in whole["exporters"]
    ]
    assert all(is_loopback(address.rpartition(":")[0]) for address in listening + sending)
    assert sending and not set(sending) & set(listening)


def test_what_goes_elsewhere_has_counts_and_no_content(recordings, agent_runs):
    exports = [json.loads(path.read_bytes()) for path in recorded.exports(recordings)]
    exports += [e for runs in agent_runs.values() for e in exports_of(runs, "traces")]
    exports.append(samples.export(samples.stream_span("without events", 90, 10)))
    assert CANARY in json.dumps(exports[:-1]) and CANARY in json.dumps(exports[-1])
    for export in exports:
        transform(export, STATEMENTS["trace_statements"])
    left = json.dumps(exports)
    assert CANARY not in left and "demo-app" not in left
    assert "gen_ai.usage.input_tokens" in left


def test_logs_keep_all_that_is_read_and_no_content(agent_runs):
    def read(exports):
        bodies = (json.dumps(export).encode() for export in exports)
        return [read_export(body, "json", Origin(), READERS, "logs").batch for body in bodies]

    for runs in agent_runs.values():
        exports = exports_of(runs, "logs")
        whole = read(exports)
        assert any(whole) and CANARY in json.dumps(exports)
        for export in exports:
            transform(export, STATEMENTS["log_statements"])
        assert read(exports) == whole
        assert not re.search(f"{CANARY}|demo-app|@", json.dumps(exports))
