"""Where a call was made, and where its record lies."""

import json

import pytest

from buddyledger.reports.query.selection import Selection
from buddyledger.reports.sessions import list_sessions
from buddyledger.reports.usage import usage
from buddyledger.store.published.reader import open_published
from support.samples import generation, json_lines, line, write, write_transcript

RECORDS = "SELECT count(*), (SELECT sum(claimed_tokens) FROM calls), max(arrival) FROM observations"


def published(local):
    local.scan()
    local.pipeline.publish()
    return open_published(local.settings.published)


def by_project(db, **filters):
    found = usage(db, Selection(filters=filters), ["project"])
    return {row.dimensions["project"]: row.calls for row in found.rows}


def test_a_moved_renamed_or_chmoded_transcript_adds_nothing(local):
    lines = [line("a"), line("a", 100, 20), line("b", type="model-usage", sessionId=None)]
    path = write_transcript(local.home, lines)
    local.scan()
    before = local.rows(RECORDS)
    path.chmod(0o400)
    assert local.scan().observations == 0
    folder = path.parent.rename(path.parent.with_name("moved"))
    assert local.scan().observations == 0
    path = (folder / path.name).rename(folder / "renamed.jsonl")
    assert local.scan().observations == 0
    assert local.rows(RECORDS) == before == [(3, 230, 3)]

    path.chmod(0o600)
    write(path, json_lines([*lines, line("a", 100, 5)]))
    local.scan()
    assert local.counts() == [(100, 5), (100, 10)]


@pytest.mark.parametrize("copied", [{}, {"sessionId": None}])
def test_a_forks_copy_is_a_second_record_of_the_same_call(local, copied):
    write_transcript(local.home, [line("a")])
    write_transcript(local.home, [line("a", **copied), line("b", 7, 3, sessionId="fork")], "fork")
    local.scan()
    query = "SELECT claimed_tokens, session_id = 'fork' FROM calls ORDER BY 1"
    assert local.rows(query) == [(10, True), (220, False)]


def test_a_fork_that_is_read_before_its_own_first_line_gains_nothing_when_moved(local):
    fork = "01a2cb9a-1fdc-77a2-adbb-0c78e634c091"
    write_transcript(local.home, [line("a")])
    path = write_transcript(local.home, [line("a")], fork)
    local.scan()
    with path.open("ab") as file:
        file.write(json_lines([line("b", 7, 3, sessionId=fork)]))
    local.scan()
    assert local.rows(RECORDS) == [(3, 230, 3)]
    path.parent.rename(path.parent.with_name("moved"))
    assert local.scan().observations == 0


def test_folders_of_one_name_are_named_apart_and_found_by_that_name(local):
    def work_in(name, folder):
        write_transcript(local.home, [line(name, sessionId=name, cwd=folder)], name)

    work_in("a", "/srv/client-a/backend")
    with published(local) as db:
        assert by_project(db) == {"backend": 1}
    work_in("b", "d:\\work\\client-b\\backend")
    work_in("c", "D:\\work\\client-b\\backend\\")
    work_in("d", "/srv/my-backend")
    with published(local) as db:
        assert by_project(db, project=["backend"]) == {"client-a/backend": 1, "client-b/backend": 2}
        assert by_project(db, project=["client-a/backend"]) == {"client-a/backend": 1}


def test_a_session_stays_in_the_folder_where_it_began(local):
    path = write_transcript(
        local.home, [line("a", cwd="/srv/shop"), line("b", at=9, cwd="/srv/shop/api")]
    )
    subagent = line("c", at=20, cwd="/srv/shop/api", sessionId="own")
    write(path.with_suffix("") / "subagents" / "agent-1.jsonl", json_lines([subagent]))
    with published(local) as db:
        assert db.execute("SELECT DISTINCT project, folder FROM calls").fetchall() == [
            ("shop", "/srv/shop")
        ]
        sessions = list_sessions(db, Selection())
    assert [session.main_project for session in sessions.rows] == ["shop"]
    # A hub gets these without their folders, so it could not correct them.
    assert local.rows("SELECT DISTINCT project FROM observations") == [("shop",)]


def test_a_title_takes_the_project_of_its_session_whichever_is_read_first(local):
    agent = {"sessionId": "own", "parentSessionId": "s"}
    events = [{"type": "trace_start", "trace": {"agent": agent}}]
    events.append({"type": "span_end", "span": generation("g", 7, 3, at=-90_000_000)})
    write(local.home / ".codebuddy/traces/1/trace_1.jsonl", json_lines(events))
    published(local).close()
    write_transcript(local.home, [line("a", sessionId="s")], "s")
    with published(local) as db:
        assert by_project(db, session=["s"]) == {"demo-app": 2}


def test_a_home_is_never_named_after_its_user(product):
    places = [
        (f"{product.home}", "~", "~"),
        (f"{product.home}/shop/", "~/shop", "shop"),
        (f"{product.home}li", f"{product.home.as_posix()}li", f"{product.home.name}li"),
        ("c:\\Users\\王芳", "C:/Users/王芳", "~"),
        ("/mnt/c/Users/wang", "/mnt/c/Users/wang", "~"),
        ("/Users/wang", "/Users/wang", "~"),
        ("/home/wang", "/home/wang", "~"),
        ("/", None, None),
    ]
    for n, (stated, _, _) in enumerate(places):
        call = line(f"call {n}", 100 + n) | {"cwd": stated}
        write(product.home / f".codebuddy/projects/p/{n}.jsonl", json_lines([call]))
    product.json()
    rows = product.sql("SELECT folder, project FROM observations ORDER BY input_tokens")
    assert [tuple(row.values()) for row in rows] == [place[1:] for place in places]


def test_a_call_keeps_the_names_of_its_parallel_tools_across_scans(local):
    first = line("a", data={"rawUsage": None}) | {"name": "Read"}
    path = write(local.home / ".codebuddy/projects/p/s.jsonl", json.dumps(first).encode())
    local.scan()
    write(path, json_lines([first]))
    local.scan()
    write(path, json_lines([first, line("a") | {"name": "Grep"}, line("b", type="message")]))
    local.scan()
    assert local.rows("SELECT tools FROM calls ORDER BY 1") == [('["Read","Grep"]',), (None,)]
