"""Every client's recordings on one machine: any order, a hub, privacy, and switching one off."""

import json
import random
from collections import Counter
from itertools import cycle
from pathlib import Path

import pytest

from buddyledger.dedupe.repeats import fold
from buddyledger.model.records import Batch
from buddyledger.store.published.reader import open_published
from support import clients, log_exports
from support import recordings as recorded
from support.hub import token_for
from support.local import LocalLedger, files_in, reconcile, scanned
from support.product import CANARY, Product, eventually

TOTALS = """SELECT product, model, purpose, count(*), sum(input_tokens), sum(output_tokens),
    sum(cache_read_tokens), sum(cache_write_1h_tokens), sum(reasoning_tokens), sum(credits),
    sum(cost_points), count(DISTINCT session_id), count(DISTINCT project)
    FROM calls GROUP BY ALL ORDER BY ALL"""


@pytest.fixture(scope="module")
def runs(agent_runs):
    return [run for own in agent_runs.values() for run in own]


@pytest.fixture(scope="module")
def evidence(tmp_path_factory, runs):
    home = tmp_path_factory.mktemp("home")
    clients.write_files(clients.home_files(runs), home)
    found = scanned(files_in(home)).observations
    return fold(found + clients.read_exports(runs).observations)


def totals(calls):
    return Counter((call["input_tokens"], call["output_tokens"]) for call in calls)


def test_order_and_repeats_change_nothing(evidence, agent_runs):
    def by_id(observations):
        return {call.call_id: call for call in reconcile(observations)}

    calls, chance = by_id(evidence), random.Random(0)
    assert {call.product for call in calls.values()} == agent_runs.keys()
    for _ in range(5):
        again = evidence + chance.sample(evidence, 50)
        assert by_id(chance.sample(again, len(again))) == calls


def test_a_store_that_is_filled_in_any_order_has_the_same_calls(local, evidence, runs):
    shuffled = random.Random(1).sample(evidence, len(evidence))
    for part in range(6):
        local.pipeline.take(Batch(shuffled[part::6]))
    clients.assert_counted_once(local, runs, ("files", "otlp"))
    changes = local.rebuild()
    assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)


def test_a_product_that_is_switched_off_is_not_read_stored_or_counted(tmp_path, agent_runs):
    def products(table):
        return {name for (name,) in local.rows(f"SELECT product FROM {table}")}

    def switch_off(*names):
        local.restart(disabled_products=names)
        local.pipeline.catch_up()

    runs = [agent_runs["codex"][0], agent_runs["qwen-code"][0]]
    local = LocalLedger(tmp_path, disabled_products=("codex",))
    clients.feed(local, runs, "files", "otlp")
    assert products("observations") == {"qwen-code"}
    assert not any(".codex" in path for path in local.ledger.file_states())
    switch_off("qwen-code")
    local.scan()
    assert products("calls") == {"codex"}
    switch_off()
    assert products("calls") == {"codex", "qwen-code"}
    local.close()


def published(product, query):
    with open_published(product.data / "published", ["team"]) as db:
        return db.execute(query).fetchall()


@pytest.mark.slow
def test_a_hub_gets_its_sidecars_totals_and_neither_gets_content(
    tmp_path, agent_runs, runs, recordings
):
    hub, laptop = Product(tmp_path / "hub"), Product(tmp_path / "laptop")
    token = token_for(hub, "dev-01")
    files = clients.home_files(runs)
    clients.write_files(files, laptop.home)
    recorded.copy_files(recordings[:2], laptop.home)
    exports = [path for run in runs for path in sorted(run.glob("otlp/*"))]
    assert all(
        CANARY.encode() in b"".join(d) for d in (files.values(), map(Path.read_bytes, exports))
    )
    with hub.serving() as central:
        laptop.configure(f"""
            forward = "{central.url}"
            forward_token = "{token}"
            forward_products = {list(agent_runs)}
        """)
        with laptop.serving() as sidecar:
            routes = cycle(("json", "protobuf", "grpc"))
            for path in exports:
                _, signal, suffix = path.name.split(".")
                if (signal, suffix) == ("logs", "json"):
                    assert not log_exports.send(
                        sidecar, json.loads(path.read_bytes()), next(routes)
                    )
                else:
                    encoding = "json" if suffix == "json" else "protobuf"
                    reply = log_exports.post(sidecar, path.read_bytes(), encoding, signal)
                    assert (reply.status, reply.body) in ((200, b""), (200, b"{}"))
            calls = laptop.json("report", "--calls")["rows"]
            eventually(lambda: published(hub, TOTALS) == published(laptop, TOTALS))
    assert {call["product"] for call in calls} == {"codebuddy", *agent_runs}
    whole = (c for c in calls if c["product"] in agent_runs and c["status"] == "ok")
    due = clients.knowable(runs, ("files", "otlp"))
    assert totals(c for c in whole if c["output_tokens"] is not None) == totals(due)
    assert published(hub, "SELECT DISTINCT user_id FROM calls") == [("dev-01",)]
    assert not laptop.leaks() and not hub.leaks()
