"""What release 0.2.0 stored. tests/data/make_format_2.py made the archive."""

import tarfile
from pathlib import Path

import duckdb
import pytest

from buddyledger.app.sidecar.tokens import Tokens
from buddyledger.receiver.exports import Origin, read_export
from buddyledger.store import migrations
from support.local import READERS, LocalLedger

ARCHIVE = Path(__file__).parents[2] / "data" / "format-2.tar.xz"
CALLS = """SELECT call_id, product, input_tokens, output_tokens, credits FROM calls
    WHERE counted AND input_tokens IS NOT NULL"""


@pytest.fixture
def old(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def as_released(old, query):
    with duckdb.connect(old / "data" / "ledger.duckdb", read_only=True) as db:
        return db.execute(query).fetchall()


def test_it_opens_whole_keeps_its_ids_and_gains_nothing_twice(old):
    # That release counted these beside their calls, because their time was guessed.
    doubled = set(as_released(old, f"{CALLS} AND product = 'qwen-code' AND sources = 'transcript'"))
    calls, (last,) = set(as_released(old, CALLS)) - doubled, as_released(old, "FROM last_arrival")
    local = LocalLedger(old)
    guessed = local.ledger.observations_after(*last, 100)  # They go to a hub once more.
    assert [o.time_guessed for o in guessed] == [True] * len(doubled) == [True] * 3
    local.pipeline.catch_up()
    opened = set(local.rows(CALLS))
    assert len(calls) == 10 and calls < opened
    assert [call[2:4] for call in opened - calls] == [(500, 50)]  # It was in the inbox.

    # Neither its own records nor those of its forgotten calls add anything.
    local.scan()
    for path in sorted([*old.glob("exports/*"), *old.glob("late/*")]):
        signal = "logs" if ".logs." in path.name else "traces"
        local.pipeline.take(read_export(path.read_bytes(), "json", Origin(), READERS, signal).batch)
    assert set(local.rows(CALLS)) == opened
    changes = local.rebuild()
    local.close()
    assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)
    assert Tokens(old / "data").find(f"Bearer {(old / 'token').read_text()}").user == "dev-01"


def test_a_migration_that_fails_leaves_format_2(old, monkeypatch):
    calls = as_released(old, CALLS)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, "SELECT error('full')"])
    with pytest.raises(duckdb.Error):
        LocalLedger(old)
    assert as_released(old, "FROM schema_version") == [(2,)]
    assert as_released(old, CALLS) == calls


def test_what_a_relay_sent_for_nobody_known_becomes_unowned(old):
    Tokens(old / "data").create("relay", "office")
    senders = [("dev-01", False), ("office", True), ("cy", True), ("ana@example.com", False)]
    with duckdb.connect(old / "data" / "ledger.duckdb") as db:
        for number, sent in enumerate(senders):
            query = "UPDATE observations SET sender = ?, forwarded = ? WHERE rowid = ?"
            db.execute(query, [*sent, number])
    local = LocalLedger(old)
    marked = local.rows("SELECT sender FROM observations WHERE unowned ORDER BY ALL")
    local.close()
    assert marked == [("ana@example.com",), ("office",)]
