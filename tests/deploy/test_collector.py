"""The Collector's configuration. No Collector runs: its allow-lists are applied here instead."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from buddyledger.usage.addresses import is_loopback
from support import recordings as recorded
from support import samples
from support.product import CANARY

PATH = Path(__file__).parents[2] / "deploy" / "collector" / "config.yaml"
CONFIG = yaml.safe_load(PATH.read_text())
PIPELINES = CONFIG["service"]["pipelines"]
CONTEXTS = ("resource", "span", "spanevent")


def visits(export, context):
    """What a statement of this context sees, each time that the Collector runs it."""
    for group in export["resourceSpans"]:
        spans = [span for scope in group["scopeSpans"] for span in scope["spans"]]
        yield from {
            "resource": [(group["resource"],)],
            "span": [(group["resource"], span) for span in spans],
            "spanevent": [(group["resource"], s, e) for s in spans for e in s.get("events", [])],
        }[context]


def transform(export, groups):
    if isinstance(groups[0], str):  # A flat list has one context: the lowest that it names.
        context = [name for name in CONTEXTS if f"({name}." in "".join(groups)][-1]
        groups = [{"context": context, "statements": groups}]
    for group in groups:
        for seen in visits(export, group["context"]):
            for statement in group["statements"]:
                execute(statement, dict(zip(CONTEXTS, seen, strict=False)))


def execute(statement, items):
    if statement == 'set(span.status.message, "")':
        items["span"].setdefault("status", {})["message"] = ""
        return
    name, keys = re.fullmatch(r"keep_keys\((\w+)\.attributes, (\[.*\])\)", statement).groups()
    kept = json.loads(keys)
    items[name]["attributes"] = [a for a in items[name].get("attributes", []) if a["key"] in kept]


def test_pipelines_use_exactly_what_is_defined():
    for kind in ("receivers", "processors", "exporters"):
        assert {name for p in PIPELINES.values() for name in p[kind]} == CONFIG[kind].keys()


def test_whole_spans_stay_on_loopback():
    listening = [p["endpoint"] for p in CONFIG["receivers"]["otlp"]["protocols"].values()]
    (whole,) = (p for p in PIPELINES.values() if "transform/no_content" not in p["processors"])
    assert whole["processors"] == ["memory_limiter"]
    sending = [
        urlsplit(CONFIG["exporters"][name]["endpoint"]).netloc for name in whole["exporters"]
    ]
    assert all(is_loopback(address.rpartition(":")[0]) for address in listening + sending)
    assert sending and not set(sending) & set(listening)


def test_what_goes_elsewhere_has_counts_and_no_content(recordings):
    statements = CONFIG["processors"]["transform/no_content"]["trace_statements"]
    exports = [json.loads(path.read_bytes()) for path in recorded.exports(recordings)]
    exports.append(samples.export(samples.stream_span("without events", 90, 10)))
    assert CANARY in json.dumps(exports[:-1]) and CANARY in json.dumps(exports[-1])
    for export in exports:
        transform(export, statements)
    left = json.dumps(exports)
    assert CANARY not in left and "demo-app" not in left
    assert "gen_ai.usage.input_tokens" in left
