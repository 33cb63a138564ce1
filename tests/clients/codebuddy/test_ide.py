import codecs
import json
import os

import pytest

from support.samples import ide_request, line, long_id, write, write_ide_index, write_transcript

DATA = ".local/share/CodeBuddyExtension/Data"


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
        ide_request(5, state="paused"),
        ide_request(6, type="plan"),
        ide_request(7, usage={"cacheTokens": 400}),
    ]
    write_ide_index(local.home / DATA, requests)
    local.scan()
    rows = local.rows("SELECT input_tokens, cache_read_tokens, status FROM calls ORDER BY 1")
    assert rows == [(100, 0, "ok"), (200, None, "cancelled")]
    assert len(local.diagnostics()) == 3


def test_a_rewritten_index_is_upserted_and_an_unchanged_one_is_not_read(local):
    for given in (100, 2000, 100):
        write_ide_index(local.home / DATA, [ide_request("a", given)])
        assert (local.scan().files, local.scan().files) == (1, 0)
        assert local.counts() == [(given, 100)]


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
    escape = "../../../../../../../Public/auth/m1"
    index = write_ide_index(data, [ide_request("a", messages=["m1", escape])])
    (index.parent / "messages/m1.json").unlink()
    (index.parent / "messages/m1.json").symlink_to(login)
    local.scan()
    assert local.rows("SELECT input_tokens, model FROM calls") == [(1000, None)]
