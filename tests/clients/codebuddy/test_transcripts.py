import codecs
import json

import pytest

from support.product import CANARY
from support.samples import SESSION, START, json_lines, line, long_id, write, write_transcript

PARTS = "SELECT input_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens FROM calls"
HIT, MISS, WRITE = (f"prompt_cache_{name}_tokens" for name in ("hit", "miss", "write"))


@pytest.mark.parametrize(
    ("usage", "parts"),
    [
        ({}, (None, None, None)),
        ({HIT: 60, MISS: 40}, (60, None, None)),
        ({HIT: 60, MISS: 15, WRITE: 25}, (60, 25, None)),
        ({HIT: 60, MISS: 40, WRITE: 25}, (60, 25, None)),
        ({HIT: 0, MISS: 0, "prompt_tokens_details": {"cached_tokens": 60}}, (60, None, None)),
        ({HIT: 60, "cached_tokens": 60, "cache_read_input_tokens": 60}, (60, None, None)),
        ({WRITE: 0, "cache_creation_input_tokens": 25}, (None, 25, None)),
        ({"completion_thinking_tokens": 4, "prompt_tokens_details": None}, (None, None, 4)),
    ],
)
def test_aliases_are_read_and_never_added(local, usage, parts):
    write_transcript(local.home, [line("a", usage=usage)])
    local.scan()
    assert local.rows(PARTS) == [(100, *parts)]


def test_reasoning_that_the_total_shows_outside_the_completion_is_output(local):
    usage = {"completion_thinking_tokens": 400, "total_tokens": 510}
    write_transcript(local.home, [line("a", usage=usage)])
    local.scan()
    assert local.counts() == [(100, 410)]


def test_lines_that_end_in_a_bare_carriage_return_are_reported(local):
    write_transcript(local.home, []).write_bytes(
        json_lines([line(1), line(2)]).replace(b"\n", b"\r")
    )
    local.scan()
    assert local.diagnostics() == [(1, "bad_json")]


def test_without_raw_usage_the_restatements_serve_and_their_false_zero_does_not(local):
    restated = {"inputTokens": 200, "outputTokens": 2, "inputTokensDetails": [{"cached_tokens": 0}]}
    brief = {"input_tokens": 100, "output_tokens": 1, "cache_read_input_tokens": 90}
    zeros = {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0}
    lines = [
        line("a", data={"rawUsage": None}, message={"usage": brief}),
        line("b", data={"rawUsage": None, "usage": restated}),
        line("c", data={"rawUsage": zeros}),
    ]
    write_transcript(local.home, lines)
    local.scan()
    assert [row[:2] for row in local.rows(f"{PARTS} ORDER BY 1")] == [
        (100, 90),
        (200, None),
        (None, None),
    ]


def test_each_impossible_line_gets_one_diagnostic_and_its_neighbours_count(local):
    bad = [
        (line(1, usage={HIT: 101}), "contradiction"),
        (line(2, usage={HIT: 60, MISS: 70}), "contradiction"),
        (line(3, usage={"total_tokens": 999}), "contradiction"),
        (line(4, usage={"completion_thinking_tokens": 11}), "contradiction"),
        (line(5, -5), "bad_number"),
        (line(6, CANARY), "bad_number"),
        (line(7, True), "bad_number"),
        (line(8, 2**63), "bad_number"),
        (line(9, usage={"credit": -1}), "bad_number"),
        (line(10, timestamp=1_790_668_800), "bad_time"),
        (line(11, status="incomplete"), "unfinished"),
        (line(12, data={"rawUsage": [CANARY]}), "bad_shape"),
        ([CANARY], "bad_shape"),
    ]
    write_transcript(local.home, [line("a"), *(record for record, _ in bad), line("b", 200)])
    local.scan()
    assert local.counts() == [(100, 10), (200, 10)]
    assert local.diagnostics() == [(n, code) for n, (_, code) in enumerate(bad, 2)]
    assert CANARY not in str(local.rows("FROM diagnostics"))


def test_a_file_as_windows_and_the_client_leave_it_reads_like_a_clean_one(local):
    lines = [line("a", cwd="C:\\用户\\我的 项目\\", arguments="a\u2028b"), line("b", 200)]
    text = json_lines(lines).replace(b"\n", b"\r\n\r\n")
    half_emoji = json.dumps(line("c", 300, arguments="\ud83d")).encode()
    write_transcript(local.home, []).write_bytes(codecs.BOM_UTF8 + text + half_emoji)
    local.scan()
    projects = local.rows("SELECT project FROM calls ORDER BY input_tokens")
    assert projects == [("我的 项目",), ("demo-app",), ("demo-app",)]
    assert local.diagnostics() == []


def test_a_file_in_utf_16_is_reported_and_not_misread(product):
    write_transcript(product.home, []).write_bytes(
        json_lines([line("a")]).decode().encode("utf-16")
    )
    assert "Skipped while reading" in product.run()
    assert "UTF-8" in product.attempt("doctor").stdout


def test_short_ids_and_line_ids_hold_only_within_their_session(local):
    for session in ("s1", "s2"):
        short = line("a", data={"messageId": "1"}, sessionId=session)
        nameless = line("b", 200, data={"messageId": None}, sessionId=session)
        write_transcript(local.home, [short, short, nameless, nameless], session)
    local.scan()
    assert local.counts() == [(100, 10), (100, 10), (200, 10), (200, 10)]


def test_a_subagent_at_any_depth_belongs_to_the_session_in_its_path(local):
    folder = local.home / ".codebuddy" / "projects" / "demo" / SESSION
    write(
        folder / "subagents" / "x" / "y" / "agent.jsonl", json_lines([line("a", sessionId="own")])
    )
    write(folder / "tool-results" / "output.jsonl", b"not a transcript\n")
    local.scan()
    assert local.rows("SELECT session_id, purpose FROM calls") == [(SESSION, "subagent")]
    assert local.diagnostics() == []


def credit_line(stage, **billing):
    data = {"messageId": long_id("parent"), "stageId": stage, "memberName": "explorer"} | billing
    return line("credit", type="credit-usage") | {"providerData": data}


@pytest.mark.parametrize("has_own_file", [True, False])
def test_a_credit_line_joins_the_subagents_call_that_it_repeats(local, has_own_file):
    usage = {"prompt_tokens": 700, "completion_tokens": 70, "credit": 2.5}
    repeat = credit_line(f"team:{long_id('sub')}", billingUsage=usage)
    path = write_transcript(local.home, [line("parent", usage={"credit": 1}), repeat])
    if has_own_file:
        own = line("sub", 700, 70, usage={"credit": 2.5}, sessionId="own")
        write(path.with_suffix("") / "subagents" / "agent-1.jsonl", json_lines([own]))
    local.scan()
    query = "SELECT input_tokens, credits, purpose, conflict FROM calls ORDER BY 1"
    assert local.rows(query) == [(100, 1, "main", False), (700, 2.5, "subagent", False)]
    assert local.diagnostics() == []


def test_a_credit_line_that_names_no_call_is_reported_only_if_it_has_an_amount(local):
    write_transcript(local.home, [credit_line("image"), credit_line("image", credit=5)])
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([], [(2, "credit_usage")])


def media_result(call_id, asked_by="parent", **response):
    stated = {"type": "image_gen_tool_result", "status": "completed", "prompt": CANARY} | response
    data = {"messageId": long_id(asked_by), "toolResult": {"rawResponse": stated}}
    named = {"type": "function_call_result", "name": "DeferExecuteTool", "callId": call_id}
    return named | {"timestamp": START, "sessionId": SESSION, "providerData": data}


@pytest.mark.parametrize("call_id", ["call_0123456789abcdef", "functions.ImageGen:0"])
@pytest.mark.parametrize("stated_by", [[0], [1], [0, 1]])
def test_a_media_tools_credits_count_once_and_are_no_call(local, call_id, stated_by):
    stage = credit_line(f"generation-tool:ImageGen:{call_id}", credit=7.5)
    records = [[media_result(call_id, credit=7.5), stage][number] for number in stated_by]
    for name in (SESSION, "fork"):
        write_transcript(local.home, [line("parent", usage={"credit": 1}), *records], name)
    local.scan()
    query = "SELECT input_tokens, credits, agent, purpose, session_id FROM calls ORDER BY 1"
    assert local.rows(query) == [
        (0, 7.5, "ImageGen", "background", SESSION),
        (100, 1, "cli", "main", SESSION),
    ]
    assert local.diagnostics() == []


def test_each_finished_media_call_is_billed_and_fetching_it_again_is_not(local):
    results = [media_result("call_0", asked_by, credit=5) for asked_by in "ab"]
    results += [media_result("call_1", credit=5, retrieved=True), media_result("call_2")]
    results += [media_result("call_3", credit=5, status="failed")]
    results += [media_result("call_4", credit=5, type="another_tools_result")]
    write_transcript(local.home, [line("a"), *results])
    local.scan()
    assert (local.rows("SELECT sum(credits) FROM calls"), local.diagnostics()) == ([(10,)], [])


RESULT = json_lines([{"type": "function_call_result", "output": {"text": '"rawUsage" ' * 50}}])
CALL = json_lines([line("b", 200)])


def test_a_tools_result_that_speaks_of_usage_is_no_call(local):
    write_transcript(local.home, []).write_bytes(json_lines([line("a")]) + RESULT + CALL)
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([(100, 10), (200, 10)], [])


def test_a_line_torn_anywhere_in_a_call_is_reported_also_when_it_is_joined_to_a_result(local):
    cuts = range(1, len(CALL) - 1)
    torn = [CALL[:cut] + b"\n" for cut in cuts]
    torn += [RESULT[:cut] + CALL for cut in (40, len(RESULT) - 2, len(RESULT) - 1)]
    torn += [CALL[:cut] + RESULT for cut in cuts]
    write_transcript(local.home, []).write_bytes(json_lines([line("a")]) + b"".join(torn))
    local.scan()
    assert len(local.diagnostics()) == len(torn)
