"""Recordings of Gemini CLI 0.72.0, and those recordings changed into the shapes that none has."""

import json
import os
from hashlib import sha256
from pathlib import Path

import pytest

from buddyledger.clients import CLIENTS
from buddyledger.localsources.roots import find_roots
from buddyledger.model.fields import EARLIEST_MS
from buddyledger.receiver.exports import Origin, read_export
from support import clients
from support.clients import CANARY, calls, columns, feed, home_files, named, write_files
from support.local import READERS, files_in
from support.recordings import unpack

PROJECT = Path(".gemini/tmp/demo-app")
FOLDER = "/home/dev/demo-app"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("gemini-cli"), "gemini-cli")


def chat_of(runs, scenario):
    files = home_files(named(runs, scenario))
    (name,) = [name for name in files if name.suffix == ".jsonl"]
    return name, list(map(json.loads, files[name].splitlines()))


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def one_record_an_export(runs, keep=lambda text: True):
    for path in (path for run in runs for path in sorted(run.glob("otlp/*.logs.json"))):
        (resource,) = json.loads(path.read_bytes())["resourceLogs"]
        for record in (r for scope in resource["scopeLogs"] for r in scope["logRecords"]):
            text = json.dumps(
                {"resourceLogs": [resource | {"scopeLogs": [{"logRecords": [record]}]}]}
            )
            if keep(text):
                yield read_export(text.encode(), "json", Origin(), READERS, "logs").batch


@pytest.mark.parametrize("order", clients.ORDERS)
def test_every_billed_call_counts_once_and_no_content_is_kept(local, runs, order):
    clients.assert_read_cleanly(local, runs, order)


def test_spans_are_not_read(runs):
    assert len(clients.read_exports(runs, ["traces"])) == 0


def test_keys_do_not_depend_on_how_exports_are_cut(runs):
    some = named(runs, "twins", "retry", "subagent")
    apart = [o for batch in one_record_an_export(some) for o in batch.observations]
    assert apart == clients.read_exports(some).observations
    assert len({o.call_key for o in apart}) == len(clients.served(some))


def test_an_email_address_is_not_kept(local, runs):
    for path in named(runs, "plain")[0].glob("otlp/*.logs.json"):
        body = path.read_bytes().replace(b"auth_type", b"user.email")
        body = body.replace(b"gemini-api-key", b"dev@example.com")
        local.pipeline.take(read_export(body, "json", Origin(), READERS, "logs").batch)
    assert len(calls(local)) == 1
    assert "example.com" not in clients.stored_text(local)


def test_a_call_has_its_tools_turn_folder_and_timing(local, runs):
    feed(local, named(runs, "tools"), "files", "otlp")
    assert columns(local, "input_tokens", "tools") == [
        (34003, '["read_file","read_file"]'),
        (30728, '["read_file"]'),
        (48062, None),
    ]
    assert set(columns(local, "turn_id", "folder", "project", "purpose", "sources")) == {
        ("f3f83ca4-9f38-4c86-aa16-8b073fcdf0c8", FOLDER, "demo-app", "main", "log+transcript")
    }
    assert all(call["duration_ms"] for call in calls(local))


@pytest.mark.parametrize("step", ["files", "otlp"])
def test_a_subagent_is_a_thread_of_its_parents_session(local, runs, step):
    feed(local, named(runs, "subagent"), step)
    session, thread = "e6d513b4-1429-4024-8633-758384a8f8ae", "40cf3093-9d0a-4b03-8f83-737855df2055"
    main, subagent = (session, None, "main"), (session, thread, "subagent")
    assert columns(local, "session_id", "thread_id", "purpose") == [main, subagent, subagent, main]


@pytest.mark.parametrize("steps", [("files", "otlp"), ("otlp", "files"), ("otlp",)])
def test_the_router_belongs_to_the_turn_that_it_routes(local, runs, steps):
    feed(local, named(runs, "terminal"), *steps)
    assert columns(local, "purpose", "agent")[:2] == [
        ("background", "utility_router"),
        ("main", None),
    ]
    ((turn,),) = set(columns(local, "turn_id"))
    assert turn.endswith("########0") == ("files" not in steps)


def test_compaction_takes_no_call_back(local, runs):
    feed(local, named(runs, "autocompact"), "files", "otlp")
    purposes = ["main", "main", "compaction", "compaction", "main"]
    assert [call["purpose"] for call in calls(local)] == purposes


def test_a_rewind_takes_no_call_back(local, runs):
    name, records = chat_of(runs, "plain")
    edits = [{"$rewindTo": records[1]["id"]}, {"$set": {"messages": []}}]
    write_files({name: as_lines(records + edits)}, local.home)
    local.scan()
    assert columns(local, "input_tokens") == [(15069,)]


def test_a_chat_that_grows_between_scans_keeps_its_turns_and_tools(local, runs):
    name, records = chat_of(runs, "resume")
    for count in (*range(1, len(records), 3), len(records)):
        write_files({name: as_lines(records[:count])}, local.home)
        local.scan()
    first, second, resumed = columns(local, "turn_id", "tools")
    assert first == (second[0], '["read_file"]') and resumed[0] != first[0]


def test_a_failed_attempt_never_takes_the_next_calls_message(local, runs):
    feed(local, named(runs, "cut"), "files")
    for batch in one_record_an_export(named(runs, "cut"), lambda text: "api_error" in text):
        local.pipeline.take(batch)
    assert columns(local, "input_tokens", "status") == [(47779, "ok"), (None, "error")]


def test_a_copied_call_belongs_to_the_session_that_made_it(local, runs):
    fork = named(runs, "fork")

    def sessions():
        return [session[:8] for (session,) in columns(local, "session_id")]

    write_files({n: d for n, d in home_files(fork).items() if "742d35b9" not in n.name}, local.home)
    local.scan()
    assert sessions() == ["e92ce0c4"] * 3
    for step in ("otlp", "files"):
        feed(local, fork, step)
        assert sessions() == ["742d35b9", "742d35b9", "e92ce0c4"]


def test_an_older_session_counts_once_also_after_it_is_resumed(local, runs):
    _, (header, *records) = chat_of(runs, "tools")
    messages = list({record["id"]: record for record in records if "id" in record}.values())
    older = Path(".gemini/tmp", sha256(FOLDER.encode()).hexdigest(), "chats/session-1.json")
    files = {
        older: json.dumps(header | {"messages": [7, *messages]}, indent=2).encode(),
        ".gemini/projects.json": json.dumps({"projects": {FOLDER: "demo-app"}}).encode(),
    }
    for more in (files, {older.with_suffix(".jsonl"): as_lines([header, *messages])}):
        write_files(more, local.home)
        local.scan()
        assert columns(local, "input_tokens", "folder") == [
            (n, FOLDER) for n in (34003, 30728, 48062)
        ]
    assert local.diagnostics() == [(None, "bad_shape")]


@pytest.mark.parametrize(
    ("change", "counts", "codes"),
    [
        ({"tokens": {"input": 0, "output": 0, "total": 0}}, [(None, None)], []),
        ({"tokens": {"input": 9, "output": 2, "cached": 10}}, [(9, 2)], ["bad_detail"]),
        ({"tokens": {"input": 9, "output": 2}, "timestamp": "soon"}, [(9, 2)], ["bad_detail"]),
        ({"tokens": {"input": -9, "output": 2}}, [], ["bad_number"]),
        ({"id": None}, [], ["bad_id"]),
    ],
)
def test_odd_messages(local, runs, change, counts, codes):
    name, records = chat_of(runs, "plain")
    write_files({name: as_lines(r | change if "tokens" in r else r for r in records)}, local.home)
    local.scan()
    assert local.counts() == counts
    assert [code for _, code in local.diagnostics()] == codes


def test_only_chats_are_opened(local, runs):
    files = home_files(named(runs, "plain"))
    others = [".gemini/oauth_creds.json", PROJECT / "logs.json", PROJECT / "tool-outputs/a.jsonl"]
    write_files(files | dict.fromkeys(others, CANARY.encode()), local.home)
    for link in (".project_root", "chats/session-link.json"):
        (local.home / PROJECT / link).unlink(missing_ok=True)
        (local.home / PROJECT / link).symlink_to(local.home / others[0])
    assert [file.names[-1] for file in files_in(local.home)] == [chat_of(runs, "plain")[0].name]
    local.scan()
    assert columns(local, "folder") == [(FOLDER,)]  # From projects.json.


@pytest.mark.parametrize("moved", [False, True])
def test_the_variable_replaces_the_home(tmp_path, moved):
    home = tmp_path / "elsewhere" if moved else tmp_path
    roots = find_roots(CLIENTS, {"GEMINI_CLI_HOME": str(home) * moved}, tmp_path)
    found = [Path(root.path) for root in roots if root.product == "gemini-cli"]
    assert found == [home / ".gemini", home / ".cache" / ".gemini"]


def test_a_chat_without_any_good_time_takes_its_files_within_the_allowed_years(local):
    message = {"id": "m", "type": "gemini", "timestamp": "?", "tokens": {"input": 9, "output": 1}}
    name = PROJECT / "chats" / "session-1.jsonl"
    write_files({name: as_lines([message])}, local.home)
    os.utime(local.home / name, (0, 0))
    local.scan()
    assert columns(local, "input_tokens", "started_at") == [(9, EARLIEST_MS)]
