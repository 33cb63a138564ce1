import hashlib
from contextlib import closing

import pytest

from support import ide
from support.ide import DATA, DATABASE, USUAL, write_conversation, write_sessions
from support.product import CANARY
from support.samples import ide_request, write

PLACES = "SELECT project, folder FROM calls"


@pytest.mark.parametrize(
    ("base", "cwd", "folder"),
    [
        ("Library/Application Support", "/srv/demo app", "/srv/demo app"),
        ("AppData/Roaming", "d:\\work\\demo app", "D:/work/demo app"),
        (".config", "file:///d%3A/work/demo%20app", "D:/work/demo app"),
    ],
)
def test_the_database_gives_a_turn_its_project_even_when_it_comes_later(local, base, cwd, folder):
    write_conversation(local.home / DATA / USUAL, (ide_request("t"), []))
    local.scan()
    database = write_sessions(local.home / base / "CodeBuddy CN/codebuddy-sessions.vscdb", c1=cwd)
    local.scan()
    assert local.rows(PLACES) == [("demo app", folder)]
    assert CANARY not in str(local.rows("FROM cursors") + local.rows("FROM observations"))
    assert [path.name for path in database.parent.iterdir()] == [database.name]

    database.unlink()
    write_conversation(local.home / DATA / USUAL, (ide_request("t"), []), (ide_request(2, 2), []))
    local.scan()
    assert local.rows(PLACES) == [("demo app", folder)] * 2


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_the_database_is_read_while_the_ide_writes_to_it(local, journal):
    write_conversation(local.home / DATA / USUAL, (ide_request("t"), []))
    with closing(ide.open_sessions(local.home / DATABASE, journal)) as db:
        local.scan()
        ide.add_session(db, "c1", "/srv/shop")
        db.execute("BEGIN EXCLUSIVE")
        ide.add_session(db, "c2", "/srv/other")
        local.scan()
        db.execute("COMMIT")
    assert (local.rows(PLACES), local.diagnostics()) == ([("shop", "/srv/shop")], [])


def test_an_older_conversation_takes_the_folder_whose_hash_it_lies_under(local):
    workspace = hashlib.md5(b"/srv/shop").hexdigest()
    write_conversation(local.home / DATA / USUAL.replace("s1", workspace), (ide_request("t"), []))
    write_sessions(local.home / DATABASE, recent="/srv/shop")
    local.scan()
    assert local.rows(PLACES) == [("shop", "/srv/shop")]


def test_a_damaged_database_is_named_and_the_turns_count(local):
    write_conversation(local.home / DATA / USUAL, (ide_request("t"), []))
    write(local.home / DATABASE, b"not SQLite" * 20)
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([(1000, 100)], [(None, "unknown_layout")])
