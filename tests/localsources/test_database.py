"""SQLite as a source: each row once, whatever the client does, and never in its way."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from buddyledger import sdk
from buddyledger.localsources import database
from buddyledger.localsources.discovery import discover, find_places
from buddyledger.localsources.watch import Watcher
from buddyledger.model.records import SOURCES
from buddyledger.sdk import databases
from support.local import scanned
from support.product import eventually
from support.samples import START

CALLS = sdk.Table(
    "calls", {"id": "id", "n": "n", "later": "added_later"}, identity="id", unfinished="n IS NULL"
)


class Reader:
    during = None  # Called with each row, to act as the client meanwhile.

    def __init__(self, reading, _):
        self._reading = reading

    def take(self, text):
        row = json.loads(text)
        assert row["later"] is None
        if Reader.during:
            Reader.during()
        counts = sdk.Counts(sdk.read_count(row["n"], "n"))
        self._reading.keep(sdk.Observation("transcript", sdk.key_of(row["id"]), START, counts))


class Source:
    def __init__(self, folder, *tables, root=None):
        self.path, self._cursors, self._made = folder / "a b?#.db", {}, 0
        form = sdk.Format("row", "transcript", "", ("k",), "", is_database, "database", Reader)
        client = sdk.Client("c", formats=(form._replace(tables=tables or (CALLS,)),))
        self.places = find_places([client], [sdk.Root("k", "p", str(root or folder))], SOURCES)

    def open(self, journal="wal"):
        db = sqlite3.connect(self.path, timeout=0, isolation_level=None)
        db.executescript(f"""
            PRAGMA journal_mode = {journal}; PRAGMA synchronous = OFF;
            CREATE TABLE IF NOT EXISTS calls (id TEXT PRIMARY KEY, n)
        """)
        return db

    def add(self, db, *counts):
        for count in counts:
            self._made += 1
            db.execute("INSERT INTO calls VALUES (?, ?)", [f"call {self._made}", count])

    def scan(self):
        batch = scanned(discover(self.places).files, self._cursors)
        self._cursors |= {cursor.path: cursor for cursor in batch.cursors}
        self.codes = [(d.line, d.code) for d in batch.diagnostics]
        return [o.counts.input_tokens for o in batch.observations]


def is_database(names):
    return names[-1].endswith(".db")


def contents(folder):
    return {path.name: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.iterdir()}


@pytest.fixture
def source(tmp_path):
    return Source(tmp_path)


@pytest.mark.parametrize("journal", ["wal", "delete", "persist"])
def test_only_what_is_new_and_committed_is_read_and_no_file_changes(source, tmp_path, journal):
    with closing(source.open(journal)) as db:
        db.execute("PRAGMA synchronous = FULL")
        source.add(db, 1, None, 3)
        assert source.scan() == [1, 3]
        db.execute("UPDATE calls SET n = 2 WHERE n IS NULL")
        db.execute("BEGIN IMMEDIATE")
        source.add(db, 4)
        before = contents(tmp_path)
        assert (source.scan(), source.codes, contents(tmp_path)) == ([2], [], before)
        db.execute("COMMIT")
    before = contents(tmp_path)
    assert (source.scan(), source.scan(), contents(tmp_path)) == ([4], [], before)


@pytest.mark.parametrize("journal", ["wal", "delete"])
@pytest.mark.parametrize("is_running", [True, False])
def test_the_client_never_waits_and_loses_no_row_to_a_reading(
    source, monkeypatch, journal, is_running
):
    def write():
        monkeypatch.setattr(Reader, "during", None)
        insert = (
            "db.execute(\"INSERT INTO calls VALUES ('meanwhile', 2)\"); db.commit(); db.close()"
        )
        code = f"import sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=0); {insert}"
        subprocess.run([sys.executable, "-S", "-c", code, source.path], check=True)

    with closing(source.open(journal)) as db:
        source.add(db, 1)
        if not is_running:
            db.close()
        monkeypatch.setattr(Reader, "during", write)
        assert source.scan() + source.scan() == [1, 2]


@pytest.mark.parametrize("left", [("-wal", "-shm"), ("-wal",)])
@pytest.mark.parametrize("is_writable", [True, False])
def test_rows_that_a_killed_client_left_in_its_log(tmp_path, monkeypatch, left, is_writable):
    (tmp_path / "copy").mkdir()
    live, copy = Source(tmp_path), Source(tmp_path / "copy")
    with closing(live.open()) as db:
        live.add(db, 1, 2)
        for suffix in ("", *left):
            shutil.copyfile(f"{live.path}{suffix}", f"{copy.path}{suffix}")
    monkeypatch.setattr(databases.os, "access", lambda *_: is_writable)
    before = contents(tmp_path / "copy")
    assert copy.scan() == [1, 2]
    after = contents(tmp_path / "copy")
    if is_writable and "-shm" not in left:
        del after[f"{copy.path.name}-shm"]
    assert after == before


def test_a_locked_database_is_tried_again(source):
    with closing(source.open("delete")) as db:
        source.add(db, 1)
        db.execute("BEGIN EXCLUSIVE")
        source.add(db, 2)
        assert (source.scan(), source.codes) == ([], [(None, "unreadable")])
        db.execute("ROLLBACK")
    assert source.scan() == [1]


def test_a_bad_row_or_file_is_a_diagnostic(source, tmp_path):
    with closing(source.open()) as db:
        source.add(db, 1, "many", b"\xff", float("inf"), 5)
    assert (source.scan(), source.codes) == ([1, 5], [(n, "bad_number") for n in (2, 3, 4)])
    for table, codes in (
        (CALLS._replace(name="gone"), [(None, "bad_database")]),
        (CALLS._replace(name="gone", optional=True), []),
        (CALLS._replace(identity="gone", optional=True), [(None, "bad_database")]),
    ):
        other = Source(tmp_path, table)
        assert (other.scan(), other.codes) == ([], codes)
    source.path.write_bytes(b"not SQLite" * 100)
    assert (source.scan(), source.codes) == ([], [(None, "bad_database")])


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
def test_a_database_behind_a_link_or_named_as_the_root(source, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "linked.db").symlink_to(source.path)
    others = Source(tmp_path / "links"), Source(tmp_path, root=source.path)
    with closing(source.open()) as db:
        for count in (1, 2):
            source.add(db, count)
            assert [other.scan() for other in others] == [[count]] * 2


@pytest.mark.slow
def test_a_commit_to_the_log_starts_a_scan(source):
    with closing(source.open()) as db, closing(Watcher()) as watcher:
        watcher.follow(source.places)
        watcher.changed.clear()
        eventually(lambda: source.add(db, 1) or watcher.changed.wait(1), 20)


def test_no_row_is_missed_whatever_the_client_does(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(database, "PASS_ROWS", 3)

    class Client(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.source, self.seen = Source(tmp_path_factory.mktemp("db")), set()
            self.db, self.numbers = self.source.open(), iter(range(1, 10**6))

        def teardown(self):
            self.db.close()

        @rule(finished=st.lists(st.booleans(), min_size=1, max_size=9))
        def insert(self, finished):
            self.source.add(self.db, *(next(self.numbers) if f else None for f in finished))

        @rule()
        def finish(self):
            first = "SELECT id FROM calls WHERE n IS NULL LIMIT 1"
            self.db.execute(f"UPDATE calls SET n = ? WHERE id = ({first})", [next(self.numbers)])

        @rule(order=st.sampled_from(["ASC", "DESC"]), count=st.integers(1, 4))
        def delete(self, order, count):
            some = f"SELECT id FROM calls ORDER BY rowid {order} LIMIT {count}"
            self.db.execute(f"DELETE FROM calls WHERE id IN ({some})")

        @rule()
        def renumber(self):
            self.db.executescript("""
                CREATE TABLE copy (id TEXT PRIMARY KEY, n);
                INSERT INTO copy SELECT id, n FROM calls ORDER BY rowid;
                DROP TABLE calls; ALTER TABLE copy RENAME TO calls
            """)

        @rule()
        def scan(self):
            self.seen.update(self.source.scan())
            assert {n for (n,) in self.db.execute("SELECT n FROM calls WHERE n")} <= self.seen

    run_state_machine_as_test(Client, settings=settings(max_examples=15, stateful_step_count=25))
