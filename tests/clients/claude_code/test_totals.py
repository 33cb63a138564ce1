"""A session's totals add the calls that left no line, and never a call that counts elsewhere."""

import pytest

from buddyledger.clients.claude_code.names import PRODUCT
from support import clients
from support.claude_lines import MODEL, iso, logged, prompt, reply, total, write_session
from support.local import files_in, reconcile, scanned
from support.recordings import unpack
from support.samples import START

HAIKU = "claude-haiku-4-5"


def counted(home, *batches):
    observations = scanned(files_in(home)).observations
    calls = reconcile(observations + [o for batch in batches for o in batch.observations])
    return sorted((call for call in calls if call.counted), key=lambda call: call.started_at)


def remainders(home, *batches):
    return [call for call in counted(home, *batches) if call.grain == "session"]


def inputs(calls):
    return [call.counts.input_tokens for call in calls]


@pytest.fixture(scope="module")
def runs(tmp_path_factory, agent_runs):
    return agent_runs[PRODUCT] + unpack(tmp_path_factory.mktemp("totals"), "claude-code-totals")


# The inputs of the calls that no line has, as each process's total adds them up.
RECORDED = {
    "side-calls": [33248 + 34465],
    "interactive": [24391 + 19065 + 28738],
    "forks": [42052, 24525, 59549, 29156, 13890],
    # The second is missed: a process that was killed had made calls in its session.
    "killed": [52487, 14710],
    "switch": [43213, 8725, 8413],
    **{name: [] for name in ("fork", "compact", "resume", "subagent", "gateway", "cut-late")},
}


@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_remainder_is_its_side_calls_until_their_events_come(tmp_path, runs, name):
    run = clients.named(runs, f"2.1.358/{name}")[-1:]
    clients.write_files(clients.home_files(run), tmp_path)
    assert inputs(remainders(tmp_path)) == RECORDED[name]
    assert remainders(tmp_path, clients.read_exports(run)) == []


def test_a_remainder_is_a_background_cost_of_its_session_and_no_call(product, runs):
    clients.write_files(clients.home_files(clients.named(runs, "side-calls")), product.home)
    report = product.json()["total"]
    assert (report["total_tokens"], report["calls"]) == (137_303, 2)
    names = "purpose, model, project, cache_read_tokens, cost_usd > 0 AS is_priced"
    (row,) = product.sql(f"SELECT {names} FROM calls WHERE grain = 'session'")
    assert list(row.values()) == [
        "background",
        "claude-sonnet-4-5-20250929",
        "demo-app",
        19729,
        True,
    ]


FIRST = prompt(1), reply(2), total(1100)
COPIED = prompt(1, "fork"), reply(2, session="fork", requestSessionId="s")
FORK = *COPIED, prompt(10, "fork"), reply(11, 200, "fork")
COMPACTED = {"type": "system", "subtype": "compact_boundary", "timestamp": iso(5)}
SHAPES = {
    "a repeated total": ({"s": [*FIRST, total(1100)]}, [1000]),
    "a resume": ({"s": [*FIRST, prompt(10), reply(11, 200), total(1800)]}, [1000, 500]),
    "a resume that goes on": ({"s": [*FIRST, prompt(10), reply(11, 200)]}, [1000]),
    "two processes at once": (
        {"s": [*FIRST, prompt(10), reply(11, 200), reply(12, 900), total(1300), total(2000)]},
        [1000],
    ),
    "another model's answer": (
        {"s": [prompt(1), reply(2, 300, model=HAIKU), total({MODEL: 1300, HAIKU: 100})]},
        [1100],
    ),
    "a model under another name": ({"s": [prompt(1), reply(2, model="x"), total(1100)]}, [1000]),
    "a fork": ({"s": FIRST, "fork": [*FORK, total(1800, "fork")]}, [1000, 500]),
    "a fork whose parent goes on": (
        {"s": [*FIRST, prompt(20), reply(21), total(1200)], "fork": [*FORK, total(1800, "fork")]},
        [1000, 500],
    ),
    "a fork whose parent is gone": ({"fork": [*FORK, total(1800, "fork")]}, []),
    "a fork of a fork that only compacted": (
        {"s": FIRST, "fork": [COMPACTED, *FORK, total(1800, "fork")]},
        [1000],
    ),
    "a fork that copied no reply": (
        {"s": FIRST, "fork": [COMPACTED, *FORK[2:], total(1800, "fork")]},
        [1000],
    ),
    "a fork that does not name its parent": (
        {"s": FIRST, "fork": [prompt(1), reply(2, session="fork"), *FORK[2:], total(1800, "fork")]},
        [],
    ),
    "a branch": ({"s": FIRST, "fork": [*FORK, total(700, "fork", began=9)]}, [1000, 500]),
    "a copy": ({"s": FIRST, "copy": [line | {"sessionId": "copy"} for line in FIRST]}, [1000]),
}


@pytest.mark.parametrize(("files", "expected"), SHAPES.values(), ids=SHAPES)
def test_shapes(tmp_path, files, expected):
    for name, lines in files.items():
        write_session(tmp_path, *lines, name=name)
    assert inputs(remainders(tmp_path)) == expected


def test_each_process_leaves_its_remainder_on_its_own_day(tmp_path):
    write_session(tmp_path, *FIRST, prompt(90_000), reply(90_001, 200), total(1800))
    assert [call.started_at - START for call in remainders(tmp_path)] == [2000, 90_001_000]


def test_an_event_after_the_last_line_is_taken_from_the_total(tmp_path):
    write_session(tmp_path, *FIRST, prompt(5000))
    assert inputs(remainders(tmp_path, logged({4000: 300, 5001: 50}))) == [700]


def test_no_remainder_counts_beside_events_that_name_no_session(tmp_path):
    write_session(tmp_path, *FIRST)
    assert inputs(counted(tmp_path, logged({2: 100, 3: 1000}, session=None))) == [100, 1000]


def test_searches_remain_when_their_calls_events_come_since_those_lack_them(tmp_path):
    write_session(tmp_path, prompt(1), reply(2), total(1100, searches=3))
    (left,) = remainders(tmp_path, logged({3: 1000}))
    assert (left.counts.total_tokens, left.searches) == (0, 3)


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        ({"modelUsage": {MODEL: {"inputTokens": -1}}}, "bad_number"),
        ({"modelUsage": [1]}, "bad_shape"),
        ({"modelUsage": {str(n): {} for n in range(65)}}, "too_large"),
        ({"startTime": "soon"}, "bad_time"),
    ],
)
def test_a_bad_total_loses_nothing_else(tmp_path, bad, code):
    write_session(tmp_path, prompt(1), reply(2), total(600) | bad, total(1100))
    assert [d.code for d in scanned(files_in(tmp_path)).diagnostics] == [code]
    assert inputs(remainders(tmp_path)) == [1000]


def test_a_copy_of_a_request_does_not_make_a_trimmed_file_look_whole(tmp_path):
    """The lost lines may have shown that the session is a fork, whose total has its parent's."""
    copy = {"type": "api-request-blob", "message": {"role": "user", "content": "Hello"}}
    write_session(tmp_path, copy, reply(5, 100, uuid="b", parentUuid="a"), total(900))
    assert inputs(counted(tmp_path)) == [100]


def test_coverage_shows_no_total_that_its_calls_use_up(product, runs):
    clients.write_files(clients.home_files(clients.named(runs, "2.1.358/tools")), product.home)
    assert "Outside the totals" not in product.run("coverage")
    assert product.rows("SELECT grain, total_tokens FROM uncounted") == [("session", 0)]
