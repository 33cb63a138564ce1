"""Rollouts that no recording holds: older, truncated, damaged and misplaced ones."""

import builtins
import json
import os

import pytest

from buddyledger.clients import CLIENTS
from buddyledger.localsources.jobs import Job
from buddyledger.localsources.roots import find_roots
from buddyledger.model.records import Cursor
from support.clients import calls
from support.local import files_in

# Version 7 UUIDs, in order of time.
PARENT, TURN_1, FORK, TURN_2 = (f"01a2cb93-{n}000-7000-8000-000000000000" for n in range(1, 5))
REPLY = {"type": "message", "role": "assistant"}


def line(kind, payload, timestamp="2026-12-31T10:10:00.000Z"):
    return {"timestamp": timestamp, "type": kind, "payload": payload}


def meta(thread, **more):
    return line("session_meta", {"id": thread, "cwd": "/srv/app", **more})


def turn(turn_id=None, model="gpt-5"):
    return line("turn_context", {"turn_id": turn_id, "model": model})


def usage(input_tokens, output_tokens):
    total = input_tokens + output_tokens
    return {"input_tokens": input_tokens, "output_tokens": output_tokens, "total_tokens": total}


def count(last, total=None):
    info = {"last_token_usage": last and usage(*last), "total_token_usage": usage(*total or last)}
    return line("event_msg", {"type": "token_count", "info": info})


def record(counts, response_id="resp_0123456789abcdef", **more):
    return line("token_usage_record", {"response_id": response_id, "usage": usage(*counts), **more})


def write(home, name, *lines):
    path = home / ".codex" / "sessions" / f"rollout-{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(one) + "\n" for one in lines))
    return path


def read(home, *lines):
    """The counts of one file's observations, in order."""
    write(home, "a", *lines)
    batch = Job([(file, Cursor(file.path)) for file in files_in(home)]).read("machine")
    assert batch.diagnostics == []
    return [o.counts.totals for o in batch.observations]


A, B, AB = (100, 10), (200, 20), (300, 30)
START = meta(PARENT), turn(TURN_1)
PAGINATED = {"forked_from_id": PARENT, "history_base": {"thread_id": PARENT}}
TOTALS = {
    "a stale last usage": ([*START, count(A), count(A, AB)], [A, B]),
    "a stale empty one": ([*START, count(A), count((0, 0), A), count((0, 0), AB)], [A, B]),
    "no last usage": ([*START, count(None, A), count(None, AB)], [A, B]),
    "a lost line": ([*START, count(A), count(B, (900, 90))], [A, B]),
    "a total that restarts": ([*START, count(B), turn(TURN_2), count(A), count(B, AB)], [B, A, B]),
    "a full context window": ([*START, count(A), count((0, 0), (0, 0)), count(B)], [A, B]),
    "a turn interrupted before its total": ([*START, record(A), turn(TURN_2), count(A)], [A]),
    "an older client after a newer": (
        [*START, record(A), count(A), turn(TURN_2), count(A), count(A, (200, 20))],
        [A, A],
    ),
    "a fork that repeats its parent's total": (
        [meta(FORK, **PAGINATED), turn(TURN_2), count(A), count(B, AB)],
        [B],
    ),
    "a fork whose first total is its own call's": (
        [meta(FORK, **PAGINATED), turn(TURN_2), line("response_item", REPLY), count(B, AB)],
        [B],
    ),
    "a fork whose first stream is cut": (
        [
            *(meta(FORK, cli_version="0.177.4", **PAGINATED), turn(TURN_2)),
            *(line("response_item", REPLY), count(A), record(B), count(B, AB)),
        ],
        [B],
    ),
    "lines from before the envelope": ([{"id": PARENT}, {"record_type": "state"}, REPLY], []),
}


@pytest.mark.parametrize(("lines", "expected"), TOTALS.values(), ids=TOTALS)
def test_running_totals(tmp_path, lines, expected):
    assert read(tmp_path, *lines) == expected


@pytest.mark.parametrize("turn_id", [None, "1"])
def test_without_turn_ids_a_fork_adds_its_own_calls_and_a_twin_session_all(local, turn_id):
    first = meta("parent"), turn(turn_id), count(A)
    write(local.home, "parent", *first)
    write(local.home, "fork", meta("fork"), *first, turn(turn_id), count(B, AB))
    write(local.home, "second fork", meta("second"), meta("fork"), *first, count(B, AB))
    write(local.home, "twin", meta("twin"), turn(turn_id), count(A))
    local.scan()
    assert local.counts() == [A, A, B]


def test_a_copy_that_begins_within_a_turn_adds_nothing(local):
    write(local.home, "parent", *START, count(A))
    write(
        local.home, "sub", meta(FORK, forked_from_id=PARENT), count(A), turn(TURN_2), count(B, AB)
    )
    local.scan()
    assert local.counts() == [A, B]


def test_an_older_clients_copy_without_the_record_adds_nothing(local):
    write(local.home, "parent", *START, record(A), count(A))
    write(local.home, "fork", meta(FORK, forked_from_id=PARENT), *START, count(A))
    local.scan()
    assert local.counts() == [A]


def test_calls_that_share_a_short_response_id_stay_apart(local):
    twins = [record(A, "resp_1", turn_token_usage=usage(*so_far)) for so_far in (A, B)]
    write(local.home, "parent", *START, *twins)
    write(local.home, "fork", meta(FORK, forked_from_id=PARENT), *START, *twins)
    local.scan()
    assert local.counts() == [A, A]


@pytest.mark.parametrize(("summary", "purpose"), [("So far", "compaction"), ("", "main")])
def test_an_older_compaction_is_a_call_only_if_it_wrote_a_summary(local, summary, purpose):
    write(local.home, "a", *START, count(A), line("compacted", {"message": summary}))
    local.scan()
    assert [row["purpose"] for row in calls(local)] == [purpose]


def test_the_model_is_that_of_the_turn(local):
    write(local.home, "a", *START, count(A), turn(TURN_2, "o3"), count(B, AB))
    local.scan()
    assert local.rows("SELECT model FROM calls ORDER BY input_tokens") == [("gpt-5",), ("o3",)]


def test_a_bad_line_or_detail_loses_nothing_else(local):
    impossible = record(A)
    impossible["payload"]["usage"]["cached_input_tokens"] = 101
    untimed = record(B, "resp_1123456789abcdef") | {"timestamp": "yesterday"}
    negative = record((-1, 5), "resp_2123456789abcdef")
    path = write(local.home, PARENT, *START, impossible, untimed, negative)
    path.write_bytes(path.read_bytes().replace(b"{", b"", 1))
    local.scan()
    assert local.counts() == [A, B]
    codes = [(1, "bad_shape"), (3, "bad_detail"), (4, "bad_detail"), (5, "bad_number")]
    assert local.diagnostics() == codes
    assert {row["session_id"] for row in calls(local)} == {PARENT}


def test_codex_home_moves_the_root(tmp_path):
    roots = find_roots(CLIENTS, {"CODEX_HOME": str(tmp_path / "moved")}, tmp_path)
    assert [r.path for r in roots if r.kind == "codex"] == [os.path.realpath(tmp_path / "moved")]


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
@pytest.mark.parametrize("kept_in", [".codex/auth.json", "vault/codex-login"])
def test_the_login_is_never_opened(local, monkeypatch, kept_in):
    sessions = write(local.home, "a", *START, count(A)).parent
    login, named = local.home / kept_in, local.home / ".codex" / "auth.json"
    login.parent.mkdir(exist_ok=True)
    login.write_text("{}")
    if login != named:
        named.symlink_to(login)
    (sessions / "rollout-b.jsonl").symlink_to(named)
    (sessions / "rollout-c.jsonl.zst").symlink_to(sessions / "rollout-b.jsonl")
    (sessions / "up").symlink_to(sessions.parent)
    opened, real_open = [], open

    def noting_open(path, *args, **options):
        opened.append(os.path.basename(os.path.realpath(path)))
        return real_open(path, *args, **options)

    monkeypatch.setattr(builtins, "open", noting_open)
    local.scan()
    assert "rollout-a.jsonl" in opened
    assert login.name not in opened


def settings(thread, tier=None):
    applied = {"thread_id": thread, "thread_settings": {"service_tier": tier} if tier else {}}
    return line("event_msg", {"type": "thread_settings_applied", **applied})


def test_a_tier_holds_until_the_next_settings_and_only_for_its_own_thread(local):
    first = meta(PARENT, git={"branch": "fix-login"}), turn(TURN_1), count(A)
    write(local.home, "parent", *first)
    write(
        local.home,
        "fork",
        *(meta(FORK, forked_from_id=PARENT), settings(FORK, "priority"), *first),
        *(turn(TURN_2), count(B, AB), count((300, 30), (600, 60))),
        *(settings(FORK, "default"), count((400, 40), (1000, 100))),
    )
    local.scan()
    assert local.rows("SELECT tier, branch FROM calls ORDER BY input_tokens") == [
        (None, "fix-login"),
        *[("priority", None)] * 2,
        ("standard", None),
    ]


def test_searches_are_counted_and_opened_pages_are_not(local):
    actions = "search", "open_page", "search"
    items = ({"type": "web_search_call", "action": {"type": action}} for action in actions)
    searching = (line("response_item", item) for item in items)
    write(local.home, "a", *START, *searching, count(A), count(B, AB))
    local.scan()
    assert local.rows("SELECT searches FROM calls ORDER BY input_tokens") == [(2,), (None,)]


C, TURN_3 = (150, 15), "01a2cb93-5000-7000-8000-000000000000"
TWO_PROCESSES = {
    "in turn": [
        *(count(A), turn(TURN_2), count(A), count(B, AB)),
        *(turn(TURN_3), count(A), count(C, (250, 25))),
    ],
    "at once": [
        *(count(A), turn(TURN_2), turn(TURN_3), count(B, AB), count(C, (250, 25))),
        *(count(B, AB), count(C, (250, 25))),
    ],
}


@pytest.mark.parametrize("lines", TWO_PROCESSES.values(), ids=TWO_PROCESSES)
def test_a_total_that_another_process_repeats_is_no_call(local, lines):
    for written in range(len(lines)):
        write(local.home, "a", *START, *lines[: written + 1])
        local.scan()
    assert local.counts() == [A, C, B]


def test_a_total_that_restarts_with_an_earlier_calls_counts_is_a_call(local):
    again = turn(TURN_3), line("response_item", REPLY), count(A)
    write(local.home, "a", *START, count(A), turn(TURN_2), count(B, AB), *again)
    local.scan()
    assert local.counts() == [A, A, B]


@pytest.mark.parametrize(
    "home",
    [
        "Library/Developer/Xcode/CodingAssistant/codex",
        "Library/Caches/JetBrains/IntelliJIdea2026.1/aia/codex",
        ".cache/JetBrains/PyCharm2026.2/aia/codex",
        "AppData/Local/JetBrains/Rider2026.1/aia/codex",
    ],
)
def test_an_ides_own_home_is_read_whatever_codex_home_says(local, home):
    write(local.home, "a", *START, count(A))
    (local.home / ".codex" / "history.jsonl").write_text("not a rollout\n")
    (local.home / home).parent.mkdir(parents=True)
    (local.home / ".codex").rename(local.home / home)
    list(local.pipeline.scan(find_roots(CLIENTS, {"CODEX_HOME": str(local.home)}, local.home)))
    assert (local.counts(), local.diagnostics()) == ([A], [])
