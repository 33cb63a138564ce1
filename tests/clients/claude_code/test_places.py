"""The roots that other apps choose, and the subagents' files that copy a session's replies."""

import pytest
from msgspec.structs import replace

from buddyledger.clients import CLIENTS
from buddyledger.localsources.roots import find_roots
from support.claude_lines import logged, prompt, reply, write_session
from support.local import files_in, scanned
from support.samples import json_lines, write

TASK = "local-agent-mode-sessions/account/organization/local_1"


@pytest.mark.parametrize(
    "root",
    [
        "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig",
        f"Library/Application Support/Claude/{TASK}/.claude",
        f"AppData/Roaming/Claude/{TASK}/.claude",
        f"AppData/Local/Claude-3p/{TASK}/.claude",
        f"AppData/Local/Packages/Claude_pzs8/LocalCache/Roaming/Claude/{TASK}/.claude",
        f".config/Claude/{TASK}/.claude",
    ],
)
def test_an_apps_own_root_is_read_whatever_the_variable_says(local, root):
    files = {"projects/p/s.jsonl": 100, "projects/p/s/subagents/agent-1.jsonl": 200}
    files |= {"../audit.jsonl": 300, "history.jsonl": 400, "../out/.claude/projects/p/t.jsonl": 500}
    for name, tokens in files.items():
        write(local.home / root / name, json_lines([reply(tokens, tokens)]))
    list(local.pipeline.scan(find_roots(CLIENTS, {"CLAUDE_CONFIG_DIR": "moved"}, local.home)))
    assert local.counts() == [(100, 10), (200, 20)]


OF_AGENT = {"agentId": "a", "isSidechain": True}
OPENS_FORK = {"type": "fork-context-ref"}
# The ids of the session's reply, those of its copy, and what comes before the copy in which file.
COPIES = {
    "a fork behind a gateway": (None, None, OPENS_FORK, "agent-a"),
    "a fork": ("req_01" + "A" * 22, "req_01" + "A" * 22, OPENS_FORK, "agent-a"),
    "a side question": (
        "req_01" + "A" * 22,
        "req_01" + "B" * 22,
        prompt(1),
        "agent-aside_question-1",
    ),
    "one with the same id": ("req_01" + "A" * 22,) * 2 + (prompt(1), "agent-aside_question-1"),
    "one behind a gateway": (None, None, prompt(1), "agent-aside_question-1"),
}
CALLS = "SELECT input_tokens, purpose, thread_id FROM calls WHERE counted ORDER BY 1"


def write_copy(home, original_id, copy_id, opening, name):
    write_session(home, prompt(1), reply(2, requestId=original_id))
    copy, own = reply(2, requestId=copy_id, **OF_AGENT), reply(4, 200, **OF_AGENT)
    write_session(home, opening, copy, prompt(3, **OF_AGENT), own, name=f"s/subagents/{name}")


@pytest.mark.parametrize("shape", COPIES.values(), ids=COPIES)
def test_a_subagents_copy_of_a_reply_is_no_call(local, shape):
    write_copy(local.home, *shape)
    local.scan()
    assert local.rows(CALLS) == [(100, "main", None), (200, "subagent", "a")]


def test_a_copy_does_not_pair_with_a_side_call_made_at_its_time(local):
    write_copy(local.home, *COPIES["a fork behind a gateway"])
    local.scan()
    local.pipeline.take(logged({2.2: 700}))
    assert local.rows(CALLS)[2:] == [(700, None, None)]


@pytest.mark.parametrize("shape", ["a fork behind a gateway", "a side question"])
def test_a_copy_that_the_first_reader_counted_is_withdrawn(local, shape):
    write_copy(local.home, *COPIES[shape])
    earlier = scanned(files_in(local.home))
    earlier.observations = [replace(o, doubt=None) for o in earlier.observations]
    for observation in earlier.observations:
        observation.machine = local.pipeline.machine
        observation.seal()
    earlier.cursors = [replace(cursor, reader_version=1) for cursor in earlier.cursors]
    local.pipeline.take(earlier)
    assert len(local.counts()) == 3
    local.scan()
    assert local.counts() == [(100, 10), (200, 20)]
