"""Runs of the real Claude Code, against what its model server billed."""

import json

import pytest

from buddyledger.clients import genai
from buddyledger.model.records import Batch
from buddyledger.receiver.exports import Origin, Readers, read_export
from buddyledger.store.migrations import format2
from support import clients
from support.local import LocalLedger
from support.recordings import unpack


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("claude-code"), "claude-code")


@pytest.fixture(scope="module")
def both(tmp_path_factory, runs):
    local = LocalLedger(tmp_path_factory.mktemp("both"))
    clients.feed(local, runs, "files", "otlp")
    yield local
    local.close()


def rows_of(local, runs, name):
    """In the order of the recording's ledger."""
    rows = {(row["input_tokens"], row["output_tokens"]): row for row in clients.calls(local)}
    billed = clients.knowable(clients.named(runs, name), ("files", "otlp"))
    return [rows[call["input_tokens"], call["output_tokens"]] for call in billed]


def column(rows, name):
    return [row[name] for row in rows]


def test_files_and_then_events_give_every_billed_call_once(both, runs):
    clients.assert_counted_once(both, runs, ("files", "otlp"))
    assert both.diagnostics() == []
    assert both.rows(
        "SELECT DISTINCT product, conflict, counted FROM calls WHERE grain = 'call'"
    ) == [("claude-code", False, True)]


def test_events_alone_and_then_everything_twice(local, both, runs):
    clients.feed(local, runs, "otlp")
    clients.assert_counted_once(local, runs, ("otlp",))
    clients.feed(local, runs, "files", "otlp", "files")
    query = "SELECT * EXCLUDE (machine, revised) FROM calls ORDER BY call_id"
    assert local.rows(query) == both.rows(query)


def assert_files_suffice(local, runs):
    """Four more calls than the ledgers credit them with: a parent's tool result has those."""
    due = [(c["input_tokens"], c["output_tokens"]) for c in clients.knowable(runs, ("files",))]
    due += [(48095, 1903), (50096, 1769), (20231, 1878), (29922, 1298)]
    assert sorted(
        t for t in map(clients.totals, clients.calls(local)) if t[1] is not None
    ) == sorted(due)


def test_files_alone_also_when_they_are_read_in_pieces(local, runs):
    files = clients.home_files(runs)
    halves = {name: data[: len(data) // 2] for name, data in files.items()}
    for stage in (halves, files):
        clients.write_files(stage, local.home)
        local.scan()
    assert_files_suffice(local, runs)
    assert local.diagnostics() == []


def test_no_content_is_stored(both, runs):
    assert any(clients.CANARY.encode() in data for data in clients.home_files(runs).values())
    stored = clients.stored_text(both)
    for text in (clients.CANARY, "notes.txt", "prompt is too long", "scripted failure"):
        assert text not in stored


def test_spans_give_nothing(runs):
    assert any(path for run in runs for path in run.glob("otlp/*.traces.*"))
    assert len(clients.read_exports(runs, ["traces"])) == 0


@pytest.mark.parametrize("step", ["files", "otlp"])
def test_the_spans_of_the_first_release_do_not_count_again(local, runs, step):
    chosen = clients.named(runs, "cut", "cut-late", "interrupted", "2.1.358/gateway", "twins")
    readers = Readers([genai.CLIENT])
    stored = [
        format2.upgrade(observation)
        for path in (path for run in chosen for path in run.glob("otlp/*.traces.json"))
        for observation in read_export(
            path.read_bytes(), "json", Origin(), readers
        ).batch.observations
    ]
    assert (56159, 938) in [o.counts.totals for o in stored]  # Two attempts, added up.
    local.pipeline.take(Batch(stored))
    clients.feed(local, chosen, step)
    clients.assert_counted_once(local, chosen, (step,))


def test_a_call_has_its_session_turn_folder_tools_and_timing(both, runs):
    first, second, _ = rows_of(both, runs, "2.1.150/tools")[1:]
    assert first["session_id"].startswith("942d0837") and first["turn_id"].startswith("da1d")
    assert (first["project"], first["folder"]) == ("demo-app", "/home/dev/demo-app")
    assert (len(json.loads(first["tools"])), second["tools"]) == (2, None)
    assert (first["purpose"], first["duration_ms"], first["match"]) == ("main", 1191, "id")


@pytest.mark.parametrize("version", ["2.0.77", "2.1.150", "2.1.358"])
def test_subagents_are_threads_of_the_root_session(both, runs, version):
    rows = rows_of(both, runs, f"{version}/subagent")
    billed = clients.served(clients.named(runs, f"{version}/subagent"))
    purposes = {"warmup": "background", "title": "background"}
    assert column(rows, "purpose") == [purposes.get(c["purpose"], c["purpose"]) for c in billed]
    assert len(set(column(rows, "session_id"))) == 1
    assert all(row["thread_id"] for row in rows if row["purpose"] == "subagent")
    assert not any(row["thread_id"] for row in rows if row["purpose"] == "main")


def test_side_calls_are_named(both, runs):
    rows = [r for r in rows_of(both, runs, "side-calls") if r["purpose"] == "background"]
    assert column(rows, "agent") == ["web_search_tool", "hook_prompt"]


def test_a_fork_and_a_compaction_from_files_alone(local, runs):
    clients.feed(local, clients.named(runs, "2.1.358/compact", "2.1.358/fork"), "files")
    rows = rows_of(local, runs, "2.1.358/compact")
    assert [row["session_id"][:4] for row in rows] == ["cea1", "cea1", "cea1", "0c5f"]
    assert [row["turn_id"][:4] for row in rows] == ["0ad1", "0ad1", "d301", "854b"]
    assert column(rows, "purpose") == ["main", "main", "compaction", "main"]
    assert set(column(rows, "model")) == {"claude-sonnet-4-5-20250929"}


def test_a_copy_names_the_original_session_and_turn_when_that_file_is_gone(local, runs):
    files = clients.home_files(clients.named(runs, "2.1.358/fork"))
    clients.write_files({n: d for n, d in files.items() if "617cc003" in n.name}, local.home)
    local.scan()
    found = [(row["session_id"][:4], row["turn_id"][:4]) for row in clients.calls(local)]
    assert found == [("95d3", "5d63"), ("95d3", "5d63"), ("617c", "ac5d")]


def test_a_cut_stream_keeps_its_input_and_no_estimate(both):
    query = (
        "SELECT input_tokens, output_tokens, status FROM calls WHERE status != 'ok' ORDER BY ALL"
    )
    assert both.rows(query) == [
        (19107, None, "cancelled"),
        (42171, None, "error"),
        (51018, None, "error"),
        (None, None, "error"),
        (None, None, "error"),
    ]


def test_the_tier_that_answered_prevails_over_the_one_asked_for(both, runs):
    rows = rows_of(both, runs, "2.1.358/pricing")
    terms = [(row["tier"], row["region"], row["searches"]) for row in rows]
    assert terms == [("standard", None, None), ("standard", None, 2), ("fast+priority", "us", None)]
