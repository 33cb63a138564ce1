import codecs
import json
import os

import pytest

from buddyledger.clients.codebuddy.ide import messages
from support.ide import DATA, USUAL, delegation, message, task_result, usage, write_conversation
from support.samples import (
    START,
    ide_request,
    line,
    long_id,
    write,
    write_ide_index,
    write_transcript,
)


@pytest.mark.parametrize(
    ("base", "variable"),
    [
        ("Library/Application Support", None),
        (".config", None),
        ("mnt/c/用户/App Data", "LOCALAPPDATA"),
        ("xdg", "XDG_DATA_HOME"),
    ],
)
def test_the_store_is_found_on_each_system(product, base, variable):
    request = ide_request("a", usage={"cacheTokens": 600, "cachedMissTokens": 400, "credit": 4.2})
    write_ide_index(product.home / base / "CodeBuddyExtension" / "Data", [request])
    product.env |= {variable: str(product.home / base)} if variable else {}
    product.run("scan")
    columns = "grain, host_app, session_id, model, credits, uncached_tokens, total_tokens"
    assert product.rows(f"SELECT {columns} FROM calls") == [
        ("turn", "VSCode", "c1", "kimi-k2.5", 4.2, 400, 1100)
    ]
    assert not product.leaks()


def test_a_hand_given_root_must_be_the_data_folder(product):
    assert "Data folder" in product.refusal(
        "scan", "--ide-roots", product.home / "CodeBuddyExtension"
    )


def test_finished_requests_count_and_others_wait_or_are_reported(local):
    requests = [
        ide_request(1, 100, type="ask"),
        ide_request(2, 200, state="canceled", usage={"cachedMissTokens": 0}),
        ide_request(3, 300, state="running"),
        ide_request(4, 0, 0),
        ide_request(5, 500, state="aborted"),
        ide_request(6, 600, type="plan", state="paused"),
        ide_request(8) | {"usage": dict.fromkeys(("inputTokens", "outputTokens", "totalTokens"))},
        ide_request(9) | {"usage": None},
        ide_request(10) | {"usage": {"promptTokens": 5}},
        ide_request(7, usage={"cacheTokens": 400}),
    ]
    write_ide_index(local.home / DATA, requests)
    local.scan()
    rows = local.rows("SELECT input_tokens, cache_read_tokens, status FROM calls ORDER BY 1")
    assert rows == [(100, 0, "ok"), (200, None, "cancelled"), (500, 0, "cancelled"), (600, 0, "ok")]
    assert local.diagnostics() == [(None, "bad_shape"), (None, "contradiction")]


@pytest.mark.parametrize("stated", [START // 1000, "yesterday"])
def test_a_turn_with_a_bad_start_still_counts(local, stated):
    write_ide_index(local.home / DATA, [ide_request("a", startedAt=stated)])
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([(1000, 100)], [(None, "bad_detail")])


def test_a_rewritten_index_is_upserted_and_an_unchanged_one_is_not_read(local):
    for input_tokens in (100, 2000, 100):
        write_ide_index(local.home / DATA, [ide_request("a", input_tokens)])
        assert (local.scan().files, local.scan().files) == (1, 0)
        assert local.counts() == [(input_tokens, 100)]


def test_an_index_caught_half_written_is_read_when_it_is_whole(local):
    path = write_ide_index(local.home / DATA, [ide_request("a")])
    whole = json.dumps(json.loads(path.read_bytes()), indent=2).replace("\n", "\r\n").encode()
    path.write_bytes(whole[:50])
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([], [(None, "bad_json")])
    path.write_bytes(codecs.BOM_UTF8 + whole)
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([(1000, 100)], [])


def test_a_copied_conversation_and_the_turns_own_calls_count_once(local):
    write_ide_index(local.home / DATA, [ide_request("t")])
    write_ide_index(local.home / DATA, [ide_request("t")], "c2", "p2")
    local.scan()
    turn = {"conversationRequestId": long_id("t").upper()}
    write_transcript(local.home, [line("a", 300, 30, data=turn)])
    local.scan()
    assert local.counts() == [(300, 30), (700, 70)]


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_nothing_leads_into_the_login_folder(local):
    data = local.home / DATA
    login = write(data / "Public/auth/m1.json", b'{"extra": {"modelId": "from-the-logins"}}')
    write_ide_index(data, [ide_request("hidden", 1)], profile="Public")
    (data / "linked").symlink_to(data / "Public")
    (data / "above").symlink_to(data.parent)
    (data.parent / "Logs").symlink_to(login.parent)
    write(login.with_name("auth.log"), b"logins\n")
    escape = "../../../../../../../Public/auth/m1"
    index = write_ide_index(data, [ide_request("a", messages=["m1", escape])])
    (index.parent / "messages/m1.json").unlink()
    (index.parent / "messages/m1.json").symlink_to(login)
    local.scan()
    assert local.rows("SELECT input_tokens, model FROM calls") == [(1000, None)]
    assert local.rows("SELECT count(*) FROM cursors") == [(1,)]


@pytest.mark.parametrize(
    ("place", "host", "project"),
    [
        ("default/CodeBuddyIDE/history/s1/c1", "CodeBuddyIDE", None),
        ("L2hvbWUvZGV2L2RlbW8tYXBw/history/c1", None, "demo-app"),
        ("p1/JetBrains/L2hvbWUvZGV2L2RlbW8tYXBw/history/s1/c1", "JetBrains", "demo-app"),
        ("default/CodeBuddyIDE/ZDpc6aG555uuXOWVhuW6lw==/history/c1", "CodeBuddyIDE", "商店"),
        ("p1/JetBrains/L2hvbWUv5byA5Y-R/history/c1", "JetBrains", "~"),
        ("p1/VSCode/L3Nydi9hYg__/history/c1", "VSCode", "ab"),
    ],
)
def test_history_is_found_at_each_depth(local, place, host, project):
    index = write_conversation(local.home / DATA / place, (ide_request("a"), [message("user")]))
    write(index.with_name(".index_bak.json"), json.dumps({"requests": [ide_request(2)]}).encode())
    write(index.parent.with_name("index.json"), b'{"conversations": [{"id": "c1"}]}')
    local.scan()
    rows = local.rows("SELECT input_tokens, session_id, host_app, project FROM calls")
    assert (rows, local.diagnostics()) == ([(1000, "c1", host, project)], [])


def test_workbuddy_has_a_store_of_its_own(local):
    request = ide_request("a") | {"usage": {"inputTokens": 28000, "outputTokens": 1650}}
    write_ide_index(local.home / "AppData/Local/WorkBuddyExtension/Data", [request])
    local.scan()
    rows = local.rows("SELECT product, input_tokens, cache_read_tokens, credits FROM calls")
    assert rows == [("workbuddy", 28000, None, None)]


def test_a_turn_without_a_start_is_dated_by_its_first_message(local):
    first = message("user", createdAt="2026-09-29T08:01:01.000Z")
    undated = [ide_request(n, n, startedAt=None) for n in (2, 3, 4)]
    turns = zip(undated, ([first, message("assistant")], [message("user")], []), strict=True)
    index = write_conversation(local.home / DATA / USUAL, (ide_request(1, 1), []), *turns)
    os.utime(index.parent / f"messages/{long_id(3)[:8]}-0.json", (0, START / 1000 + 90))
    local.scan()
    rows = local.rows(f"SELECT epoch_ms(started_at) - {START} FROM calls ORDER BY input_tokens")
    assert rows == [(0,), (61_000,), (90_000,), (4,)]


def test_a_subagent_counts_beside_its_turn(local):
    turn = delegation(a=usage(140_000, 3000, credit=4))
    turn.append(message("tool", task_result("b", {"inputTokens": 9, "outputTokens": 9}, "mcp")))
    request = ide_request("t", 30_000, 1900, usage={"credit": 1})
    write_conversation(local.home / DATA / USUAL, (request, turn))
    local.scan()
    columns = "input_tokens + output_tokens, credits, purpose, agent, model, session_id, turn_id"
    assert local.rows(f"SELECT {columns} FROM calls ORDER BY 1") == [
        (31_900, 1, "main", "craft", "hy3", "c1", long_id("t")),
        (143_000, 4, "subagent", "code-explorer", "hy3", "c1", long_id("t")),
    ]


def test_twin_subagents_count_apart_and_a_copy_under_new_ids_adds_nothing(local):
    same = usage(1000, 100)
    for profile in ("p1", "p2"):
        turn = delegation(**{f"{profile}a": same, f"{profile}b": same})
        turn += delegation(**{f"{profile}a": usage(50, 5)})
        place = local.home / DATA / USUAL.replace("p1", profile).replace("c1", f"c-{profile}")
        write_conversation(place, (ide_request(profile), turn))
        local.scan()
        assert local.counts() == [(50, 5), *[(1000, 100)] * 3]


def test_a_bad_subagent_or_message_is_named_and_loses_nothing_else(local, monkeypatch):
    monkeypatch.setattr(messages, "MAX_FILE_BYTES", 2000)
    turn = delegation(a=usage(7, 1, totalTokens=99), b=usage(50, 5))
    turn.append(message("tool", {"text": "long" * 500}))
    turn.append(turn[2] | {"message": turn[2]["message"][:-9]})
    turns = [(ide_request("t"), turn)]
    for _ in range(2):
        write_conversation(local.home / DATA / USUAL, *turns)
        local.scan()
        assert local.counts() == [(50, 5), (1000, 100)]
        assert local.diagnostics() == [*[(None, "bad_message")] * 2, (None, "contradiction")]
        turns.append((ide_request("next", state="running"), []))


def test_a_message_is_opened_once_and_one_that_comes_late_still_counts(local, monkeypatch):
    opened = []

    def spy(path, mode):
        opened.append(os.path.basename(path))
        return open(path, mode)

    monkeypatch.setattr(messages, "open", spy, raising=False)
    folder, turns = local.home / DATA / USUAL, []
    for number in (1, 2):
        turns.append((ide_request(number, number), delegation(a=usage(10 * number, 1))))
        write_conversation(folder, *turns)
        local.scan()
    assert len(opened) == len(set(opened)) == 6

    write_conversation(folder, *turns, (ide_request(3, 3), delegation(a=usage(30, 1))))
    late = folder / f"messages/{long_id(3)[:8]}-2.json"
    held = late.rename(local.home / "held")
    os.utime(late.parent, (0, 0))
    local.scan()
    assert (30, 1) not in local.counts()
    held.rename(late)
    local.scan()
    assert (30, 1) in local.counts()


def test_doctor_names_what_it_found_and_could_not_read(product):
    data = product.home / DATA
    write_ide_index(data, [ide_request("a")])
    write(data / "p1/VSCode/w1/history/s1/c2/index.json", b'{"turns": []}')
    write(data / "p1/VSCode/w1/history/s1/c3/turns.db", b"")
    write_conversation(data / "p2/VSCode/chats/c4", (ide_request("b"), [message("user")]))
    write(data / "Public/auth/history/logins", b"")
    write(product.home / ".config/WorkBuddyExtension/Data/p1/store.db", b"")
    said = product.attempt("doctor").stdout.replace("\\", "/")
    assert "ide: 2 conversations in" in said
    assert "c2/index.json: the index has no list of requests" in said
    assert "ide: could not read 2 folders in an unknown layout" in said
    assert "history/s1/c3" in said and "chats/c4" in said and "Public" not in said
    assert "workbuddy_ide: could not read 1 folder" in said
