"""The Collector's configuration. No Collector runs: its allow-lists are applied here instead."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from buddyledger.usage.addresses import is_loopback
from support import recordings as recorded
from support.product import CANARY

PATH = Path(__file__).parents[2] / "deploy" / "collector" / "config.yaml"
CONFIG = yaml.safe_load(PATH.read_text())
PIPELINES = CONFIG["service"]["pipelines"]


def keep(item, keys):
    item["attributes"] = [a for a in item.get("attributes", []) if a["key"] in keys]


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
    lists = (re.fullmatch(r"keep_keys\((\w+)\.attributes, (\[.*\])\)", s) for s in statements)
    kept = {found[1]: json.loads(found[2]) for found in lists if found}
    exports = [json.loads(path.read_bytes()) for path in recorded.exports(recordings)]
    assert CANARY in json.dumps(exports)
    for group in (group for export in exports for group in export["resourceSpans"]):
        keep(group["resource"], kept["resource"])
        for span in (span for scope in group["scopeSpans"] for span in scope["spans"]):
            keep(span, kept["span"])
            for event in span.get("events", []):
                keep(event, kept["spanevent"])
    left = json.dumps(exports)
    assert CANARY not in left and "demo-app" not in left
    assert "gen_ai.usage.input_tokens" in left
