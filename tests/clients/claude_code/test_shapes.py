"""Claude Code's shapes that no recording holds, through its readers and the rules."""

import json

import pytest

from buddyledger.clients import CLIENTS
from buddyledger.localsources import tail
from buddyledger.localsources.files import FilePass
from buddyledger.localsources.roots import find_roots
from buddyledger.model.records import Batch, Cursor
from buddyledger.receiver.exports import Origin, read_export
from support.local import READERS, files_in, reconcile

MODEL = "claude-sonnet-4-5"
REQUEST = "req_01AAAAAAAAAAAAAAAAAAAAAA"
MESSAGE = "msg_01AAAAAAAAAAAAAAAAAAAAAA"


def at(second):
    return f"2026-03-01T10:00:{second:06.3f}Z"


def usage(input_tokens=100, output_tokens=10, **more):
    return {"input_tokens": input_tokens, "output_tokens": output_tokens} | more


def user(second, **fields):
    line = {"type": "user", "sessionId": "s", "timestamp": at(second), "cwd": "/work/shop"}
    return line | {"message": {"content": "Hello"}} | fields


def assistant(second, counts=None, *, stop="end_turn", id=MESSAGE, tool=None, **fields):
    block = {"type": "tool_use", "name": tool, "input": {}} if tool else {"type": "text"}
    message = {"id": id, "model": MODEL, "stop_reason": stop, "content": [block]}
    message["usage"] = counts or usage()
    return user(second, type="assistant", uuid=f"u{second}", message=message) | fields


def events(*listed, name="api_request", scope="com.anthropic.claude_code.events"):
    def record(attributes):
        usual = {"session.id": "s", "event.timestamp": at(2), "duration_ms": 1500, "model": MODEL}
        pairs = (usual | attributes).items()
        return {
            "body": {"stringValue": f"claude_code.{name}"},
            "attributes": [{"key": k, "value": {"stringValue": str(v)}} for k, v in pairs],
        }

    logs = {"scope": {"name": scope}, "logRecords": list(map(record, listed))}
    body = json.dumps({"resourceLogs": [{"scopeLogs": [logs]}]}).encode()
    return read_export(body, "json", Origin(), READERS, "logs").batch


class Home:
    def __init__(self, path):
        self.path, self.cursors, self.batch = path, {}, Batch()

    def append(self, *lines, name="s.jsonl"):
        path = self.path / ".claude" / "projects" / "shop" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as stream:
            stream.writelines(json.dumps(line) + "\n" for line in lines)

    def calls(self, *more):
        for file in files_in(self.path):
            cursor = self.cursors.setdefault(file.path, Cursor(file.path))
            if cursor.stamp != file.stamp:
                tail.read(reading := FilePass(file, cursor, "m"))
                self.batch.extend(reading.batch)
        found = self.batch.observations + [o for batch in more for o in batch.observations]
        calls = [call for call in reconcile(found) if call.counted]
        return sorted(calls, key=lambda call: (call.started_at, call.agent or ""))

    def totals(self, *more):
        return [call.counts.totals for call in self.calls(*more)]


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def test_a_subagent_that_begins_below_its_sessions_folder_belongs_to_that_one(home):
    home.append({"type": "summary"}, user(0))
    below = {"cwd": "/work/shop/api", "agentId": "a"}
    home.append(user(1, **below), assistant(2, **below), name="s/subagents/agent-a.jsonl")
    assert [call.project for call in home.calls()] == ["shop"]


def test_a_damaged_copy_of_a_request_is_reported_also_when_a_call_is_joined_to_it(home):
    unsound = b'{"type":"api-request-blob","message":{"content":[,]}}'
    home.append(user(0))
    with next(home.path.rglob("s.jsonl")).open("ab") as stream:
        stream.write(unsound + b"\n" + unsound + json.dumps(assistant(1)).encode() + b"\n")
    assert home.calls() == []
    assert [(d.line, d.code) for d in home.batch.diagnostics] == [(2, "bad_json"), (3, "bad_json")]


def test_the_variable_moves_the_root(tmp_path):
    roots = find_roots(CLIENTS, {"CLAUDE_CONFIG_DIR": str(tmp_path / "moved")}, tmp_path)
    assert [r.path for r in roots if r.kind == "claude_code"] == [str(tmp_path / "moved")]


def test_only_transcripts_and_the_compaction_record_are_opened(home):
    read = ["s.jsonl", "s/subagents/agent-a.jsonl", "s/subagents/model-calls/calls.jsonl.record"]
    for name in (*read, "s/tool-results/x.jsonl", "../../history.jsonl", "../../.credentials.json"):
        home.append({}, name=name)
    assert sorted("/".join(file.names[1:]) for file in files_in(home.path)) == read


@pytest.mark.parametrize("ids", [{}, {"requestId": REQUEST}, {"requestRef": "r"}])
def test_a_reply_is_one_observation_though_a_tool_answers_between_its_lines(home, ids):
    first, last = (assistant(n, tool=t, **ids) for n, t in ((1, "A"), (3, "B")))
    home.append(user(0), first, user(2), last)
    assert [call.tools for call in home.calls()] == ['["A","B"]']
    assert len(home.batch.observations) == 1


@pytest.mark.parametrize("id", [MESSAGE, "chatcmpl-1", "7"])
@pytest.mark.parametrize("early", [usage(0, 0), usage(100, 1), usage(100, 8), usage(90, 0)])
def test_a_later_pass_completes_a_reply(home, id, early):
    home.append(user(0), assistant(1, early, stop=None, id=id, tool="A"), user(1.5))
    assert len(home.calls()) == 1
    home.append(assistant(2, usage(100, 50), stop="tool_use", id=id, tool="B"))
    assert [(c.counts.totals, c.tools) for c in home.calls()] == [((100, 50), '["A","B"]')]


@pytest.mark.parametrize("id", [MESSAGE, "chatcmpl-3cd1cfea8dd6d9f7", "1", None])
def test_a_proxy_that_repeats_one_id_under_a_version_without_references(home, id):
    lines = [user(0), assistant(1, usage(100), tool="A", id=id), user(2)]
    lines += [assistant(3, usage(200), id=id), user(4), assistant(5, usage(200), id=id)]
    home.append(*lines)
    home.append(*[line | {"sessionId": "fork"} for line in lines], name="fork.jsonl")
    assert home.totals() == [(100, 10), (200, 10), (200, 10)]


def test_such_an_id_does_not_join_two_sessions(home):
    for second, name in ((0, "s"), (10, "t")):
        lines = user(second, sessionId=name), assistant(second + 1, id="x" * 24, sessionId=name)
        home.append(*lines, name=f"{name}.jsonl")
    assert home.totals() == [(100, 10), (100, 10)]


def test_a_zeroed_copy_adds_neither_a_call_nor_the_parts_that_survive_in_it(home):
    parts = {"cache_creation": {"ephemeral_1h_input_tokens": 40}}
    home.append(user(0), assistant(1, usage(cache_creation_input_tokens=40, **parts), id="a"))
    boundary = {"type": "system", "subtype": "compact_boundary", "timestamp": at(5)}
    copy = assistant(1, usage(0, 0, cache_creation_input_tokens=0, **parts), id="a")
    home.append(boundary, user(5), copy | {"sessionId": "fork"}, name="fork.jsonl")
    assert [(c.counts.totals, c.session_id) for c in home.calls()] == [((140, 10), "s")]
    assert home.batch.diagnostics == []


@pytest.mark.parametrize(("short", "long", "known"), [(10, 30, 30), (40, 0, 0), (0, 0, None)])
def test_one_hour_writes_are_unknown_without_a_split(home, short, long, known):
    split = {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long}
    home.append(assistant(1, usage(cache_creation_input_tokens=40, cache_creation=split)))
    stated = {"cache_creation_5m_tokens": short, "cache_creation_1h_tokens": long}
    [event] = events(usage(cache_creation_tokens=40, **stated)).observations
    for counts in (home.calls()[0].counts, event.counts):
        assert (counts.input_tokens, counts.cache_write_tokens) == (140, 40)
        assert counts.cache_write_1h_tokens == known


@pytest.mark.parametrize(("stated", "known"), [(0, None), (4, 4)])
def test_no_thinking_may_mean_that_nobody_said(home, stated, known):
    home.append(assistant(1, usage(output_tokens_details={"thinking_tokens": stated})))
    assert home.calls()[0].counts.reasoning_tokens == known


@pytest.mark.parametrize("request_id", [REQUEST, None])
def test_an_advisor_is_a_call_of_its_own_model(home, request_id):
    advisor = usage(900, 90, type="advisor_message", model="claude-opus-4-6")
    passes = [usage(40, 4, type="message"), advisor, usage(60, 6, type="message")]
    ids = {"requestId": request_id, "requestRef": "r"}
    home.append(*[assistant(n, usage(iterations=passes), **ids) for n in (1, 1.1)])
    calls = home.calls(events(usage(request_id=request_id or "")))
    assert [(c.model, c.agent, c.counts.totals, c.sources) for c in calls] == [
        (MODEL, None, (100, 10), "log+transcript"),
        ("claude-opus-4-6", "advisor", (900, 90), "transcript"),
    ]


@pytest.mark.parametrize("request_id", [REQUEST, None])
@pytest.mark.parametrize(("output", "alone"), [(0, None), (1, None), (9, 9)])
def test_an_event_corrects_a_line_from_the_start_of_a_stream(home, request_id, output, alone):
    home.append(assistant(1, usage(100, output), stop=None, requestId=request_id))
    assert home.totals() == [(100, alone)]
    event = events(usage(30, 500, cache_read_tokens=70, request_id=request_id or ""))
    [call] = home.calls(event)
    assert (*call.counts.totals, call.counts.cache_read_tokens) == (100, 500, 70)


@pytest.mark.parametrize("folder", ["", "s/subagents/"])
@pytest.mark.parametrize("early", [usage(0, 0), usage(200, 1), usage(200, 9), usage(200, 70)])
def test_a_parents_result_completes_the_last_call_of_its_subagent(home, folder, early):
    lines = [user(2), assistant(3, usage(100, 1), stop=None, id="a", tool="Read"), user(4)]
    lines += [assistant(5, early, stop=None, id="b")]
    lines += [user(8), assistant(9, usage(0, 0), stop=None, id="resumed")]
    home.append(*[line | {"agentId": "a1"} for line in lines], name=f"{folder}agent-a1.jsonl")
    result = {"agentId": "a1", "usage": usage(200, 70), "totalTokens": 270}
    home.append(user(0), assistant(1), user(6, toolUseResult=result))
    assert home.totals() == [(100, 10), (100, None), (200, 70), (None, None)]


@pytest.mark.parametrize("agent", ["a1", "missing", "../s"])
def test_a_result_without_its_call_adds_nothing(home, agent):
    line = assistant(3, usage(0, 0), stop=None, id="a", tool="Read", agentId="a1")
    home.append(line, name="agent-a1.jsonl")
    home.append(assistant(1), user(6, toolUseResult={"agentId": agent, "usage": usage(200, 70)}))
    assert home.totals() == [(100, 10), (None, None)]


def test_notices_and_requests_are_not_calls(home):
    notice = assistant(1, usage(0, 0), requestId=REQUEST)
    notice["message"]["model"] = "<synthetic>"
    others = [assistant(2) | {"type": kind} for kind in ("api-request", "progress")]
    home.append(notice, *others, user(3, toolUseResult="Error", message="text"))
    assert home.calls(events(usage(), name="subagent_completed")) == []
    assert home.batch.diagnostics == []


def test_overlapping_compactions_keep_their_models(home):
    def line(uuid, parent, **attachment):
        return user(1, uuid=uuid, parentUuid=parent, attachment={"source": "compact"} | attachment)

    sent = [line(name, None, sent={"model": name}) for name in "ab"]
    came = [line(f"{n}2", n, came={"usage": usage(i)}) for n, i in (("a", 1), ("b", 2))]
    for lines in (sent, came):
        home.append(*lines, name="s/subagents/model-calls/calls.jsonl.record")
        calls = home.calls()
    assert {(call.model, call.counts.input_tokens) for call in calls} == {("a", 1), ("b", 2)}


def test_a_bad_line_loses_nothing_else(home):
    bad_time = assistant(2, id="b", timestamp="soon")
    bad_part = assistant(3, usage(output_tokens_details={"thinking_tokens": 99}), id="c")
    home.append(assistant(1, usage(-5), id="a"), bad_time, bad_part, [])
    assert home.totals() == [(100, 10), (100, 10)]
    codes = [diagnostic.code for diagnostic in home.batch.diagnostics]
    assert codes == ["bad_number", "bad_detail", "bad_detail", "bad_shape"]
    batch = events(usage("many"), usage())
    assert (len(batch.observations), len(batch.diagnostics)) == (1, 1)


def test_an_event_without_a_session_or_the_usual_scope_still_joins(home):
    home.append(assistant(1, requestId="short"))
    event = events(usage(request_id="short") | {"session.id": ""}, scope="")
    assert [(call.session_id, call.sources) for call in home.calls(event)] == [
        ("s", "log+transcript")
    ]


def test_an_event_keeps_nothing_personal():
    private = dict.fromkeys(("user.email", "user.account_uuid", "user.id", "error"), "private")
    for name in ("api_request", "api_error"):
        batch = events(usage(**private), name=name)
        assert len(batch.observations) == 1 and "private" not in repr(batch)


@pytest.mark.parametrize(
    ("stated", "branch"), [("fix/login", "fix/login"), ("HEAD", None), ("", None)]
)
def test_the_branch_is_the_lines(home, stated, branch):
    home.append(user(0), assistant(1, gitBranch=stated))
    assert [call.branch for call in home.calls()] == [branch]


def test_an_event_alone_has_the_speed_that_was_asked_for(home):
    assert [call.tier for call in home.calls(events(usage(speed="fast")))] == ["fast"]
