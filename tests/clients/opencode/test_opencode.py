import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from buddyledger.clients import CLIENTS
from buddyledger.localsources.roots import find_roots
from support import clients
from support.clients import assert_read_cleanly, columns, feed, named
from support.local import files_in, scanned

DATABASE = ".local/share/opencode/opencode.db"


@pytest.fixture
def runs(agent_runs):
    return agent_runs["opencode"]


def edit(local, statement, *values):
    with closing(sqlite3.connect(local.home / DATABASE, isolation_level=None)) as db:
        db.execute(statement, values)


@pytest.mark.parametrize(
    "order",
    [o if o == "otlp first" else pytest.param(o, marks=pytest.mark.slow) for o in clients.ORDERS],
)
def test_each_call_counts_once(local, runs, order):
    assert_read_cleanly(local, runs, order)


def test_calls_have_their_purpose_session_and_project(local, runs):
    chosen = named(runs, "subagent", "compact", "fork", "retry")
    feed(local, chosen, "otlp", "files")
    names = {"turn": "main", "title": "background"}
    due = clients.knowable(chosen, ("files", "otlp"))
    rows = [row for row in clients.calls(local) if row["status"] == "ok"]
    assert Counter((r["input_tokens"], r["purpose"]) for r in rows) == Counter(
        (call["input_tokens"], names.get(call["purpose"], call["purpose"])) for call in due
    )
    assert {row["project"] for row in rows if row["purpose"] != "background"} == {"demo-app"}
    assert {row["provider"] for row in rows} == {"gateway"}
    # A fork's copies count where they were made, and a subagent's calls in its parent's session.
    assert sorted(Counter(row["session_id"] for row in rows).values()) == [1, 3, 4, 5, 5]


def test_the_json_files_know_subagents_and_forks_too(local, runs):
    feed(local, named(runs, "json-files"), "files")
    rows = columns(local, "purpose", "session_id", "thread_id")
    assert [purpose for purpose, *_ in rows] == ["main", "main", *["subagent"] * 2, "main", "main"]
    assert len({session for _, session, _ in rows[:5]}) == 1 and rows[5][1] != rows[0][1]


def test_a_failed_attempt_does_not_fail_the_call_whose_own_span_was_lost(local, runs):
    chosen = named(runs, "retry")
    exports = clients.read_exports(chosen)
    exports.observations = [o for o in exports.observations if o.status == "error"]
    feed(local, chosen, "files")
    local.pipeline.take(exports)
    assert {(status, bool(n)) for status, n in columns(local, "status", "output_tokens")} == {
        ("ok", True),
        ("error", False),
    }


def test_a_row_counts_once_it_is_finished(local, runs):
    clients.write_files(clients.home_files(named(runs, "plain")), local.home)
    with closing(sqlite3.connect(local.home / DATABASE, isolation_level=None)) as db:
        ((rowid, whole),) = db.execute("SELECT rowid, data FROM message WHERE data LIKE '%tokens%'")
        begun = json.loads(whole)
        del begun["time"]["completed"]
        for data in (json.dumps(begun | {"tokens": {"input": 0, "output": 0}}), json.dumps(begun)):
            db.execute("UPDATE message SET data = ? WHERE rowid = ?", [data, rowid])
            local.scan()
            assert local.counts() == []
        db.execute("UPDATE message SET data = ? WHERE rowid = ?", [whole, rowid])
        local.scan()
    assert (local.counts(), local.diagnostics()) == ([(15690, 952)], [])


@pytest.mark.parametrize(
    ("tokens", "output"),
    [
        ({"output": 50, "reasoning": 20}, 50),
        ({"output": 50, "reasoning": 70}, 120),
        ({"output": 50, "reasoning": 70, "total": 230}, 120),
        ({"output": 50, "reasoning": 20, "total": 180}, 70),
    ],
)
def test_whether_the_output_includes_the_reasoning(local, runs, tokens, output):
    clients.write_files(clients.home_files(named(runs, "plain")), local.home)
    tokens = json.dumps(tokens | {"input": 100, "cache": {"read": 7, "write": 3}})
    edit(local, "UPDATE message SET data = json_set(data, '$.tokens', json(?))", tokens)
    found = scanned(files_in(local.home))
    assert ([o.counts.totals for o in found.observations], found.diagnostics) == (
        [(110, output)],
        [],
    )


def test_a_version_without_events_is_read_and_a_torn_row_is_named(local, runs):
    clients.write_files(clients.home_files(named(runs, "plain")), local.home)
    edit(local, "DROP TABLE event")
    edit(local, "INSERT INTO message VALUES ('torn', 'none', 0, 0, '{\"role\": \"assi')")
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([(15690, 952)], [(3, "bad_json")])


def test_the_variables_move_the_root_and_name_a_database(tmp_path):
    def paths(**variables):
        roots = find_roots(CLIENTS, variables, tmp_path)
        return [root.path for root in roots if root.product == "opencode"]

    moved, usual = tmp_path / "data" / "opencode", tmp_path / ".local/share/opencode"
    assert paths(XDG_DATA_HOME=str(moved.parent)) == [str(moved)]
    assert paths(OPENCODE_DB="work.db") == [str(usual), str(usual / "work.db")]
    assert paths(OPENCODE_DB=str(moved)) == [str(usual), str(moved)]
