import os
import time

import pytest

from buddyledger.clients import CLIENTS
from buddyledger.localsources.discovery import find_places
from buddyledger.localsources.roots import find_roots
from buddyledger.localsources.watch import Watcher
from buddyledger.model.records import SOURCES
from buddyledger.receiver.exports import Origin, read_export
from support import ide
from support.ide import DATA, EDITOR_LOG, LOG, MIRROR_LOG, USUAL, entry, run_event, step, write_log
from support.local import READERS, files_in
from support.product import CANARY
from support.samples import (
    START,
    export,
    generation,
    ide_request,
    json_lines,
    line,
    long_id,
    stream_span,
    write,
    write_trace,
    write_transcript,
)

SUMS = "sum(input_tokens + output_tokens), sum(credits)"
TOTAL = f"SELECT {SUMS}, bool_or(conflict) FROM calls WHERE counted"


@pytest.fixture
def zone():
    if not hasattr(time, "tzset"):
        pytest.skip("needs tzset")
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()


@pytest.mark.parametrize(
    ("path", "host"),
    [
        (f"Library/Application Support/CodeBuddy CN/{LOG}", "CodeBuddyIDE"),
        (f"AppData/Roaming/Code/{LOG}", "VSCode"),
        (f".config/Code/{LOG.lower().replace('.log', '.1.log')}", "VSCode"),
        ("AppData/Local/CodeBuddyExtension/Logs/VSCode/2026-09-29/a.log", "VSCode"),
    ],
)
def test_a_log_outlives_its_conversation_on_each_system(local, path, host):
    own = step("t", "a", 300, 30, credit=0.5, thinkingTokens=12)
    lines = [
        entry("AgentReporter", f"[1] onAgentStart: userInput={CANARY} requestId={long_id('t')}"),
        entry("BaseAgent:craft", "DeepSeek ModelProvider initialized, modelId: hy3, modelName: H"),
        own,
        entry("AgentReporter", '[1] Agent execution successful with usage: {"inputTokens":300}'),
        entry("TerminalExecutor", f"echo {step('t', 'echoed', 9, 9)}"),
        entry("TerminalExecutor", step("t", "echoed", 9, 9).partition("craft] ")[2]),
        step("t", "no call", 0, 0),
    ]
    write_log(local.home / path, lines)
    local.scan()
    columns = "product, host_app, model, grain, input_tokens, reasoning_tokens, credits"
    rows = local.rows(f"SELECT {columns} FROM calls")
    assert rows == [("codebuddy", host, "hy3", "call", 300, 12, 0.5)]
    assert local.diagnostics() == []
    assert CANARY not in str(local.rows("FROM cursors") + local.rows("FROM observations"))


@pytest.mark.parametrize("engine_id", ["a", "another"])
@pytest.mark.parametrize("backwards", [False, True])
def test_every_record_of_a_call_counts_once_and_its_turn_covers_it(local, engine_id, backwards):
    home, steps = local.home, [step("t", "a", 300, 30, credit=1), step("t", "b", 200, 20)]
    mirrored = [f"[2026/9/29 8:00:00.0]{text[23:]}\r" for text in steps]
    turn = ide_request("t", usage={"credit": 3}), [ide.message("assistant")]
    spans = json_lines([export(stream_span(engine_id, 300, 30))])
    writes = [
        lambda: ide.write_conversation(home / DATA / USUAL, turn),
        lambda: write_log(home / EDITOR_LOG, steps),
        lambda: write_log(home / MIRROR_LOG, mirrored),
        lambda: write_transcript(home, [line(engine_id, 300, 30)]),
        lambda: write_trace(home, [generation("g", 300, 30)]),
        lambda: local.pipeline.take(read_export(spans, "json", Origin(None), READERS).batch),
    ]
    for add in reversed(writes) if backwards else writes:
        add()
        local.scan()
    assert local.counts() == [(200, 20), (300, 30), (500, 50)]
    assert local.rows(TOTAL) == [(1100, 3, False)]
    rows = local.rows("SELECT session_id, model FROM calls WHERE input_tokens = 200")
    assert rows == [("c1", "hy3")]


@pytest.mark.parametrize("own_input", [1000, 0])
@pytest.mark.parametrize("backwards", [False, True])
def test_a_subagents_steps_are_covered_by_its_total_and_not_by_the_turn(
    local, backwards, own_input
):
    lines = [
        run_event("earlier", "notifyAgentStart"),
        run_event("t", "notifyAgentStart"),
        run_event("one", "notifyAgentStart", "code-explorer"),
        run_event("two", "notifyAgentStart", "my-reviewer"),
        step("one", "a", 400, 40, agent="code-explorer", credit=1),
        step("two", "b", 70, 7, agent="my-reviewer"),
        step("summing up", "c", 9, 1, agent="summary"),
    ]
    turn = ide.delegation(a=ide.usage(500, 50, credit=2), b=ide.usage(70, 7))

    def write_history(name):
        request = ide_request(name, own_input, own_input // 10)
        ide.write_conversation(local.home / DATA / USUAL.replace("c1", name), (request, turn))

    writes = [
        lambda: write_history("copy"),
        lambda: write_log(local.home / EDITOR_LOG, lines),
        lambda: write_history("t"),
    ]
    for add in reversed(writes) if backwards else writes:
        add()
        local.scan()
    query = f"SELECT purpose, {SUMS} FROM calls WHERE counted GROUP BY 1"
    expected = {("subagent", 627, 2), ("compaction", 10, None)}
    assert set(local.rows(query)) == expected | ({("main", 1100, None)} if own_input else set())
    changes = local.rebuild()
    assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)


def test_a_turn_in_an_unknown_mode_is_no_subagent_of_one_that_never_ended(local):
    lines = [
        run_event("stopped", "notifyAgentStart"),
        run_event("t", "notifyAgentStart", "design"),
        entry("AgentReporter", f"[1] onAgentStart: requestId={long_id('t')}"),
        step("t", "a", 1000, 100, agent="design"),
    ]
    write_log(local.home / EDITOR_LOG, lines)
    ide.write_conversation(local.home / DATA / USUAL, (ide_request("t", type="design"), []))
    local.scan()
    assert local.rows(TOTAL) == [(1100, None, False)]


def test_a_time_is_on_the_local_clock_and_another_zone_adds_nothing(local, zone):
    times = f"SELECT epoch_ms(started_at) - {START} FROM calls"
    for name, path in (("CST-8", EDITOR_LOG), ("EST5", MIRROR_LOG)):
        zone(name)
        os.utime(write_log(local.home / path, [step("t", "a", 300, 30)]), (0, 0))
        local.scan()
        assert local.rows(times) == [(-8 * 3_600_000,)]
    assert local.rows("SELECT count(*) FROM observations") == [(1,)]


@pytest.mark.parametrize("name", ["CST-8", "UTC0", "EST5"])
def test_the_files_own_time_tells_the_writers_zone(local, zone, name):
    zone(name)
    path = write_log(local.home / EDITOR_LOG, [step("t", "a", 3, 1), entry("Idle", "", at=60_000)])
    os.utime(path, (0, START / 1000 + 61 - 8 * 3600))
    local.scan()
    assert local.rows(f"SELECT epoch_ms(started_at) - {START} FROM calls") == [(-8 * 3_600_000,)]


def test_a_line_that_is_being_written_waits(local):
    text = step("t", "a", 300, 30).encode()
    for length in (10, 60, 90, len(text) - 40):
        write(local.home / EDITOR_LOG, text[:length])
        local.scan()
        assert (local.counts(), local.diagnostics()) == ([], [])
    write(local.home / EDITOR_LOG, text)
    local.scan()
    assert local.counts() == [(300, 30)]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text[11:].encode(),
        lambda text: text.replace("BaseAgent", "Runner").encode(),
        lambda text: text.replace("notifyStepEnd", "stepDone").encode(),
        lambda text: text.replace("usage: ", "tokens=").encode(),
        lambda text: text.replace("inputTokens", "promptTokens").encode(),
        lambda _: entry("AgentReporter", 'Agent execution done: {"inputTokens":3}\n').encode(),
    ],
)
def test_a_log_in_an_unknown_layout_is_named(local, change):
    write(local.home / EDITOR_LOG, change(step("t", "a", 300, 30) + "\n"))
    local.scan()
    assert (local.counts(), len(local.diagnostics())) == ([], 1)


def test_the_rest_of_an_editors_folder_is_neither_listed_nor_watched(local, monkeypatch):
    own = write_log(local.home / EDITOR_LOG, [step("t", "a", 300, 30)])
    other = write_log(own.parent.with_name("vscode.git") / "Git.log", [step("t", "b", 3, 1)])
    write(local.home / ".config/CodeBuddy CN/User/workspaceStorage/1/state.vscdb", b"")
    listed, scandir = [], os.scandir
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda path: (listed.append(path), scandir(path))[1])
        assert [os.path.basename(file.path) for file in files_in(local.home)] == [own.name]
    assert len([path for path in listed if ".config" in str(path)]) == 6

    local.scan()
    write_log(other, ["more"])
    watcher = Watcher()
    watcher.follow(find_places(CLIENTS, find_roots(CLIENTS, {}, local.home), SOURCES))
    watcher.close()
    assert (watcher.changed.is_set(), local.scan().files) == (False, 0)
