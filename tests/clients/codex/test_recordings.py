"""The real Codex's files and exports, against what the scripted server billed."""

import itertools
import json
import random
from collections import Counter

import pytest

from buddyledger.localsources import tail
from buddyledger.localsources.compressed import zstd
from support import clients
from support.clients import calls, feed, named
from support.local import LocalLedger


@pytest.fixture(scope="module")
def whole(tmp_path_factory, runs):
    """Every recording's files and exports. Tests that use it only read."""
    local = LocalLedger(tmp_path_factory.mktemp("whole"))
    feed(local, runs, "files", "otlp")
    yield local
    local.close()


def rows_of(local, runs, *names):
    """In the order in which the server answered, each beside what it billed."""
    rows = {(row["input_tokens"], row["output_tokens"]): row for row in calls(local)}
    billed = clients.knowable(named(runs, *names), ("files", "otlp"))
    return [(rows[call["input_tokens"], call["output_tokens"]], call) for call in billed]


def content(local):
    return [row | {"revised": None, "machine": None} for row in calls(local, "true")]


def plain_files(runs):
    return {
        name.with_suffix("") if name.suffix == ".zst" else name: (
            zstd.decompress(data) if name.suffix == ".zst" else data
        )
        for name, data in clients.home_files(runs).items()
        if ".jsonl" in name.name
    }


@pytest.mark.parametrize("order", clients.ORDERS)
def test_every_call_counts_once(local, runs, order):
    feed(local, runs, *clients.ORDERS[order])
    clients.assert_counted_once(local, runs, clients.ORDERS[order])
    assert local.diagnostics() == []
    assert {row["product"] for row in calls(local)} == {"codex"}


def test_no_content_or_account_is_stored(whole, runs):
    stored = clients.stored_text(whole)
    recorded = b"".join(p.read_bytes() for r in runs for p in r.rglob("*.json*")).decode("latin-1")
    for secret in (clients.CANARY, "dev@example.com", "account-1", "notes.txt", "look_3e4f"):
        assert secret in recorded
        assert secret not in stored
    assert "gpt-5.5" in stored


def test_spans_add_nothing_even_under_the_genai_conventions(local, runs):
    for path in (p for r in named(runs, "tools", "terminal") for p in r.glob("otlp/*.traces.*")):
        operation = '{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},'
        counts = '{"key":"gen_ai.usage.input_tokens"'
        text = json.dumps(json.loads(path.read_bytes()), separators=(",", ":"))
        (folder := local.home / "otlp").mkdir(parents=True, exist_ok=True)
        (folder / f"{len(list(folder.iterdir()))}.traces.json").write_text(
            text.replace(counts, operation + counts)
        )
    assert any("gen_ai.operation.name" in path.read_text() for path in folder.iterdir())
    assert len(clients.read_exports([local.home, *runs], ["traces"])) == 0


def test_files_read_as_they_grow_give_the_calls_of_one_reading(local, tmp_path, runs):
    files, chance = plain_files(runs), random.Random(0)
    once = LocalLedger(tmp_path / "once")
    clients.write_files(files, once.home)
    once.scan()
    cuts = {name: sorted(chance.choices(range(len(data)), k=4)) for name, data in files.items()}
    for step in range(4):
        clients.write_files({n: data[: cuts[n][step]] for n, data in files.items()}, local.home)
        local.scan()
    clients.write_files(files, local.home)
    local.scan()
    assert content(local) == content(once)
    assert local.diagnostics() == []
    once.close()


def test_the_state_carries_over_every_line(local, runs, monkeypatch):
    files = clients.home_files(runs)
    clients.write_files(files, local.home)
    with monkeypatch.context() as patch:
        patch.setattr(tail, "PASS_BYTES", 1)
        local.scan()
    by_line = content(local)
    local.ledger.drop_cursors(list(local.ledger.file_states()))
    local.restart()
    assert local.scan().observations == 0
    assert content(local) == by_line
    clients.assert_counted_once(local, runs, ["files"])


def test_archiving_compressing_and_unpacking_add_nothing(local, runs):
    files = plain_files(runs)
    clients.write_files(files, local.home)
    local.scan()
    before, archive = content(local), local.home / ".codex/archived_sessions"
    for name, data in files.items():
        (archive / f"{name.name}.zst").write_bytes(zstd.compress(data))
    assert local.scan().observations == 0  # Both exist for a while.
    for name in files:
        (local.home / name).unlink()
    assert local.scan().observations == 0
    clients.write_files({name.name: data for name, data in files.items()}, archive)
    assert local.scan().observations == 0
    assert content(local) == before


def test_a_call_has_its_purpose(whole, runs):
    purposes = {"turn": "main", "compaction": "compaction"}
    for row, call in rows_of(whole, runs, "*"):
        if "files" in call["held"]:
            assert row["purpose"] == purposes.get(call["purpose"], "subagent")
            assert (row["project"], row["provider"] is None) == ("demo-app", False)
            assert row["folder"] and row["turn_id"]


@pytest.mark.parametrize(
    ("name", "agent"),
    [
        ("0.130.0/subagent-fork", None),
        ("0.177.4/subagent-fork", None),
        ("subagent", None),
        ("guardian", "guardian"),
    ],
)
def test_a_subagent_is_a_thread_of_its_root_session(whole, runs, name, agent):
    rows = [row for row, _ in rows_of(whole, runs, name)]
    assert len({row["session_id"] for row in rows}) == 1
    kinds = {(row["purpose"], row["thread_id"] is not None, row["agent"]) for row in rows}
    assert kinds == {("main", False, None), ("subagent", True, agent)}
    if "0.130.0" not in name:
        main_turns = {row["turn_id"] for row in rows if row["purpose"] == "main"}
        assert {row["turn_id"] for row in rows} == main_turns


@pytest.mark.parametrize(
    ("name", "sessions"),
    [("0.130.0/fork", "aabba"), ("0.177.4/fork", "aabba"), ("upgrade", "aaaab")],
)
def test_a_copied_call_stays_in_its_session_and_at_its_time(whole, runs, name, sessions):
    rows = [row for row, _ in rows_of(whole, runs, name)]
    first = rows[0]["session_id"]
    assert "".join("ab"[row["session_id"] != first] for row in rows) == sessions
    for earlier, later in itertools.pairwise(rows):
        assert earlier["started_at"] + earlier["duration_ms"] <= later["started_at"]


@pytest.mark.parametrize("name", ["0.130.0/fork", "0.130.0/subagent-fork", "upgrade"])
def test_copies_count_once_when_the_original_is_gone(local, runs, name):
    recording = named(runs, name)
    original, fork = clients.home_files(recording).items()
    clients.write_files(dict([fork]), local.home)
    local.scan()
    feed(local, recording, "otlp")
    totals = Counter((c["input_tokens"], c["output_tokens"]) for c in clients.served(recording))
    assert Counter(local.counts()) == totals
    assert calls(local)[0]["session_id"] in original[0].name


def test_an_approval_review_counts_once_when_its_rollout_is_gone(local, runs):
    recording = named(runs, "guardian")
    parent, _ = clients.home_files(recording).items()
    clients.write_files(dict([parent]), local.home)
    local.scan()
    clients.assert_counted_once(local, recording, ["files"])
    feed(local, recording, "otlp")
    clients.assert_counted_once(local, recording, ["files"])


def test_a_call_has_its_own_tools_and_not_those_of_a_cut_stream(whole, runs):
    def tools(name):
        return [json.loads(row["tools"] or "[]") for row, _ in rows_of(whole, runs, name)]

    assert tools("cut") == [["exec"], []]
    assert tools("0.130.0/fork") == [["exec_command"], [], ["exec_command"], [], []]
    assert tools("0.177.4/subagent-fork")[2:5] == [["spawn_agent"], ["wait_agent"], ["exec"]]


def test_a_call_lasts_as_long_as_the_server_took_and_not_as_long_as_its_tools(whole, runs):
    """The scripted server waits 1.2 s, and these tools take up to 6 s."""
    rows = [row for row, _ in rows_of(whole, runs, "subagent-fork", "guardian", "autocompact")]
    assert all(1200 <= row["duration_ms"] < 1700 for row in rows)
    first_tokens = [row["first_token_ms"] for row in rows if row["first_token_ms"]]
    assert first_tokens and min(first_tokens) >= 1200


def test_warm_ups_are_left_out(whole, runs):
    warm_ups = [c["input_tokens"] for c in clients.served(runs) if c["purpose"] == "prewarm"]
    left_out = [row["input_tokens"] for row in calls(whole, "NOT counted")]
    assert sorted(left_out) == sorted(warm_ups) != []


def test_failed_requests_are_rows_without_counts(whole, runs):
    failed = calls(whole, "status = 'error'")
    # The export of the last, a 400, was lost when the client exited.
    assert len(failed) == sum(call["outcome"] != "ok" for call in clients.served(runs)) - 1
    assert {row["input_tokens"] for row in failed} == {None}
    incomplete, _ = rows_of(whole, runs, "incomplete")[1]
    assert (incomplete["sources"], incomplete["status"]) == ("log+transcript", "ok")
