import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from support import clients
from support.clients import assert_read_cleanly, columns, feed, named


@pytest.fixture
def runs(agent_runs):
    return agent_runs["copilot"]


@pytest.mark.parametrize(
    "order",
    [o if o == "otlp first" else pytest.param(o, marks=pytest.mark.slow) for o in clients.ORDERS],
)
def test_each_call_counts_once(local, runs, order):
    assert_read_cleanly(local, runs, order)


@pytest.mark.parametrize("kept", [".db", ".jsonl", ""])
def test_either_file_gives_the_purposes_sessions_and_project(local, runs, kept):
    chosen = named(runs, "subagent", "compact", "fork")
    files = clients.home_files(chosen)
    clients.write_files({n: data for n, data in files.items() if n.match(f"*{kept}")}, local.home)
    local.scan()
    assert Counter(columns(local, "input_tokens", "purpose", "project")) == Counter(
        (call["input_tokens"], call["purpose"].replace("turn", "main"), "demo-app")
        for call in clients.knowable(chosen, ["files"])
    )
    assert sorted(Counter(columns(local, "session_id")).values()) == [1, 2, 4, 5]


def test_events_add_the_tools(local, runs):
    feed(local, named(runs, "tools"), "files")
    assert columns(local, "tools") == [('["view","view"]',), ('["view"]',), (None,)]


def test_a_failed_request_does_not_fail_the_call_whose_own_span_was_lost(local, runs):
    chosen = named(runs, "retry")
    exports = clients.read_exports(chosen)
    exports.observations = [o for o in exports.observations if o.status == "error"]
    feed(local, chosen, "files")
    local.pipeline.take(exports)
    assert {(status, bool(n)) for status, n in columns(local, "status", "output_tokens")} == {
        ("ok", True),
        ("error", False),
    }


def test_a_server_that_numbers_its_responses_alike_loses_no_call(local, runs):
    files = clients.home_files(chosen := named(runs, "tools"))
    for call in clients.served(chosen):
        files = {n: data.replace(call["id"].encode(), b"chatcmpl-7") for n, data in files.items()}
    clients.write_files({n: d for n, d in files.items() if n.suffix == ".jsonl"}, local.home)
    local.scan()
    clients.assert_counted_once(local, chosen, ["files"])


def test_a_database_of_a_version_without_usage_is_no_fault(local, runs):
    clients.write_files(clients.home_files(named(runs, "plain")), local.home)
    with closing(sqlite3.connect(local.home / ".copilot/session-store.db")) as db:
        db.execute("DROP TABLE assistant_usage_events")
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([(52639, 662)], [])
