"""Recordings of Qwen Code 0.24.4, and those recordings changed into the shapes that none has."""

import json
import os
import re
from pathlib import Path

import pytest

from buddyledger.clients import CLIENTS, genai
from buddyledger.localsources.roots import find_roots
from buddyledger.model.records import Batch
from buddyledger.receiver.exports import Origin, Readers, read_export
from buddyledger.store.migrations import format2
from support import clients
from support.clients import calls, columns, feed, home_files, named, write_files
from support.local import READERS, files_in
from support.recordings import unpack
from support.samples import json_lines

CHATS = Path(".qwen/projects/-home-dev-demo-app/chats")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("qwen-code"), "qwen-code")


def observed(runs, signal, readers, change=bytes):
    bodies = (change(p.read_bytes()) for run in runs for p in run.glob(f"otlp/*.{signal}.json"))
    exports = (read_export(body, "json", Origin(), readers, signal) for body in bodies)
    return [observation for export in exports for observation in export.batch.observations]


def feed_changed(local, runs, change):
    write_files({name: change(data) for name, data in home_files(runs).items()}, local.home)
    local.scan()
    local.pipeline.take(Batch(observed(runs, "logs", READERS, change)))


@pytest.mark.parametrize("order", clients.ORDERS)
def test_every_billed_call_counts_once_and_no_content_is_kept(local, runs, order):
    clients.assert_read_cleanly(local, runs, order)


def test_spans_are_not_read(runs):
    assert len(clients.read_exports(runs, ["traces"])) == 0


def test_calls_whose_spans_format_1_stored_still_count_once(local, runs):
    spans = observed(runs, "traces", Readers([genai.CLIENT]))
    local.pipeline.take(Batch(list(map(format2.upgrade, spans))))
    for step in ("files", "otlp"):
        feed(local, runs, step)
        # The spans also have the suggestion that no file has.
        clients.assert_counted_once(local, runs, ("otlp",))


@pytest.mark.parametrize("response_id", [b"", b"chatcmpl-7"])
def test_calls_count_once_when_the_provider_gives_no_id_or_always_the_same(
    local, runs, response_id
):
    some = named(runs, "twins", "fork", "cut", "subagent", "ephemeral")
    feed_changed(local, some, lambda data: re.sub(rb"chatcmpl-\w+", response_id, data))
    clients.assert_counted_once(local, some, ("files", "otlp"))
    assert [call["status"] for call in calls(local)].count("error") == 1


def test_a_subagent_is_a_thread_with_its_own_tools(local, runs):
    feed(local, named(runs, "subagent"), "files", "otlp")
    thread = "general-purpose-call_f388283a7ce5644fe56d0"
    assert columns(local, "purpose", "thread_id", "agent", "tools") == [
        ("main", None, None, '["agent"]'),
        ("subagent", thread, "general-purpose", '["read_file"]'),
        ("subagent", thread, "general-purpose", None),
        ("main", None, None, None),
    ]
    session = "9bc73c12-d491-4d49-b2aa-41e9a140ceab"
    assert set(columns(local, "session_id", "folder")) == {(session, "/home/dev/demo-app")}
    first = columns(local, "turn_id", "duration_ms", "first_token_ms")[0]
    assert first == (f"{session}########0", 2750, 2713)


@pytest.mark.parametrize(
    ("scenario", "purposes"),
    [
        ("compact", ["main", "main", "compaction"]),
        ("empty", ["main", "main", "background"]),
        ("terminal", ["main", "main", "background"]),
        ("subagent", ["main", "subagent", "subagent", "main"]),
    ],
)
def test_log_records_alone_say_what_a_call_was_for(local, runs, scenario, purposes):
    feed(local, named(runs, scenario), "otlp")
    assert [call["purpose"] for call in calls(local)] == purposes


def test_later_lines_name_tools_and_a_compaction_and_archiving_changes_nothing(local, runs):
    files = home_files(named(runs, "autocompact"))
    (name,) = [name for name in files if name.parent == CHATS]
    lines = files[name].splitlines(keepends=True)
    for count in (3, 11, 12, len(lines)):  # After a call, and on both sides of the compaction.
        write_files({name: b"".join(lines[:count])}, local.home)
        local.scan()
    read = "main", '["read_file"]'
    expected = [read, read, ("compaction", None), ("main", None)]
    assert columns(local, "purpose", "tools") == expected

    (local.home / name).unlink()
    files[CHATS / "archive" / name.name] = files.pop(name)
    write_files(files, local.home)
    local.scan()
    assert columns(local, "purpose", "tools") == expected


def test_a_fork_in_the_archive_gives_its_copies_to_the_original_session(local, runs):
    fork = named(runs, "fork")
    ((name, data),) = [item for item in home_files(fork).items() if "e143c62e" in item[0].name]
    write_files({CHATS / "archive" / name.name: data}, local.home)
    local.scan()
    feed(local, fork, "otlp")
    found = [(s[:8], t and t[:8]) for s, t in columns(local, "session_id", "turn_id")]
    assert found == [("c849f05c",) * 2, ("c849f05c",) * 2, ("e143c62e",) * 2, ("e143c62e", None)]


@pytest.mark.parametrize(
    ("stated", "counts", "codes"),
    [
        ((90, 20, 5, 110), [(90, 20)], []),
        ((90, 20, 5, 115), [(90, 25)], []),  # A provider whose output lacks the thoughts.
        ((90, 20, 25, 110), [(90, 20)], ["bad_detail"]),
        ((0, 0, 0, 0), [(None, None)], []),
        ((90, "many", 0, 0), [], ["bad_number"]),
    ],
)
def test_odd_counts(local, stated, counts, codes):
    names = ("inputTokens", "outputTokens", "thoughtsTokens", "totalTokens")
    line = {"id": "a", "timestamp": "2026-12-31T10:00:00Z", **dict(zip(names, stated, strict=True))}
    write_files({".qwen/usage/token-usage-2026-12.jsonl": json.dumps(line).encode()}, local.home)
    local.scan()
    assert local.counts() == counts
    assert [code for _, code in local.diagnostics()] == codes


@pytest.mark.parametrize("response_id", [rb"\g<0>", b""], ids=["response ids", "none"])
@pytest.mark.parametrize("kept", ["", "chats", "usage"], ids=["both", "chats", "usage files"])
def test_lines_without_a_good_time_count_once_at_the_files_time(local, runs, kept, response_id):
    twins, noon = named(runs, "twins"), 1_790_683_200
    files = {
        name: re.sub(rb'timestamp":"[^"]*', b'timestamp":"soon', data)
        for name, data in home_files(twins).items()
        if kept in name.parent.name
    }
    for changed_at in (noon, noon + 60):  # The second time, each file is read again from its start.
        for name, data in files.items():
            blank = b"\n" * (changed_at - noon)
            write_files({name: blank + re.sub(rb"chatcmpl-\w+", response_id, data)}, local.home)
            os.utime(local.home / name, (changed_at, changed_at))
        local.scan()
        clients.assert_counted_once(local, twins, ("files",))
        assert {code for _, code in local.diagnostics()} == {"bad_detail"}
        assert {at // 1000 for (at,) in columns(local, "started_at")} <= {noon, changed_at}


def test_a_usage_line_with_a_bad_time_takes_that_of_the_line_before(local):
    times = {10: "2026-09-01T10:00:00Z", 20: None}
    lines = [{"timestamp": at, "inputTokens": n, "outputTokens": 1} for n, at in times.items()]
    write_files({".qwen/usage/token-usage-2026-09.jsonl": json_lines(lines)}, local.home)
    local.scan()
    at = 1_788_256_800_000
    assert sorted(columns(local, "input_tokens", "started_at")) == [(10, at), (20, at)]


def test_a_usage_line_with_a_bad_time_still_pairs_after_weeks_without_a_call(local, runs):
    files = home_files(named(runs, "subagent"))
    write_files(files, local.home)
    (usage,) = local.home.glob(".qwen/usage/*.jsonl")
    lines = [json.loads(line) | {"timestamp": None} for line in usage.read_bytes().splitlines()]
    earlier = {"timestamp": "2026-12-01T10:00:00Z", "inputTokens": 10, "outputTokens": 1}
    usage.write_bytes(json_lines([earlier, *lines]))
    local.scan()
    expected = [(line["inputTokens"], line["outputTokens"]) for line in [earlier, *lines]]
    assert sorted(columns(local, "input_tokens", "output_tokens")) == sorted(expected)


def test_only_chats_and_usage_files_are_opened(tmp_path, runs):
    write_files(home_files(named(runs, "subagent")) | {".qwen/oauth_creds.json": b"{}"}, tmp_path)
    (tmp_path / CHATS / "link.jsonl").symlink_to(tmp_path / ".qwen/oauth_creds.json")
    assert sorted(file.names[-1] for file in files_in(tmp_path)) == [
        "9bc73c12-d491-4d49-b2aa-41e9a140ceab.jsonl",
        "token-usage-2026-12.jsonl",
    ]


@pytest.mark.parametrize(
    ("variables", "folders"),
    [
        ({}, [".qwen"]),
        ({"QWEN_HOME": "a"}, ["a"]),
        ({"QWEN_RUNTIME_DIR": "b"}, [".qwen", "b"]),
        ({"QWEN_HOME": "a", "QWEN_RUNTIME_DIR": "b"}, ["a", "b"]),
    ],
)
def test_the_variables_move_the_roots(tmp_path, variables, folders):
    roots = find_roots(CLIENTS, {n: str(tmp_path / v) for n, v in variables.items()}, tmp_path)
    found = [Path(root.path) for root in roots if root.product == "qwen-code"]
    assert found == [tmp_path / folder for folder in folders]


def test_the_branch_is_the_lines(local, runs):
    on_branch = b'"gitBranch":"fix-login","cwd":'
    feed_changed(local, named(runs, "tools"), lambda data: data.replace(b'"cwd":', on_branch))
    assert {call["branch"] for call in calls(local)} == {"fix-login"}


def test_a_chat_of_2025_counts_once_as_it_grows(local):
    def message(name, kind, tokens=None):
        stated = {"id": name * 32, "type": kind, "timestamp": "2025-11-12T09:00:05.000Z"}
        return stated | {"content": clients.CANARY, "tokens": tokens, "model": "qwen3-coder-plus"}

    usage = {"input": 12000, "output": 300, "cached": 8000, "thoughts": 100, "total": 12300}
    messages = [message("a", "user"), message("b", "qwen", usage), message("c", "qwen")]
    for more in ([], [message("d", "qwen", {"input": -1}), message("e", "qwen", usage)]):
        chat = json.dumps({"sessionId": "s", "messages": messages + more}).encode()
        write_files({Path(".qwen/tmp/4f15/chats/session-1.json"): chat}, local.home)
        local.scan()
    names = "product", "input_tokens", "output_tokens", "cache_read_tokens", "turn_id"
    assert columns(local, *names) == [("qwen-code", 12000, 300, 8000, "a" * 32)] * 2
    assert local.diagnostics() == [(None, "bad_number")]
    assert clients.CANARY not in clients.stored_text(local)
