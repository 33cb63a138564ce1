"""What release 0.1.0 stored and forwarded. tests/data/make_format_1.py made the archive."""

import tarfile
from pathlib import Path

import duckdb
import pytest

from buddyledger.app.sidecar.tokens import Tokens
from buddyledger.receiver.exports import Origin, read_export
from buddyledger.store import migrations
from buddyledger.store.migrations import format2
from support.local import READERS, LocalLedger

ARCHIVE = Path(__file__).parents[2] / "data" / "format-1.tar.xz"
CALLS = "SELECT call_id, input_tokens, output_tokens, credits FROM calls WHERE counted"
IDS = "SELECT observation_id FROM observations WHERE format != 'credit line' ORDER BY 1"


@pytest.fixture
def old(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def as_released(old, query):
    with duckdb.connect(old / "data" / "ledger.duckdb", read_only=True) as db:
        return db.execute(query).fetchall()


def read_everything(local, old):
    local.scan()
    for path in sorted(old.glob("exports/*")):
        origin = Origin(local.pipeline.machine)
        local.pipeline.take(read_export(path.read_bytes(), "json", origin, READERS).batch)


def test_it_opens_whole_and_gains_nothing_twice(old, monkeypatch):
    monkeypatch.setattr(format2, "_STEP", 7)
    calls, stored = set(as_released(old, CALLS)), as_released(old, "FROM observations")
    local = LocalLedger(old)
    local.pipeline.catch_up()
    opened, ids = set(local.rows(CALLS)), local.rows(IDS)
    assert len(calls) > 20 and calls < opened
    assert [call[1:3] for call in opened - calls] == [(500, 50)]  # It was in the inbox.
    assert len(ids) == len(stored) + 1

    read_everything(local, old)
    assert set(local.rows(CALLS)) == opened
    assert local.rows(IDS) == ids
    # History gains what format 1 did not keep.
    assert local.rows("SELECT DISTINCT folder FROM calls WHERE tools = '[\"Read\"]'") == [
        ("/home/dev/demo-app",)
    ]
    changes = local.rebuild()
    local.close()
    assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)
    assert Tokens(old / "data").find(f"Bearer {(old / 'token').read_text()}").user == "dev-01"


def test_a_migration_that_fails_leaves_format_1(old, monkeypatch):
    calls = as_released(old, CALLS)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, "SELECT error('full')"])
    with pytest.raises(duckdb.Error):
        LocalLedger(old)
    assert as_released(old, "FROM schema_version") == [(1,)]
    assert as_released(old, CALLS) == calls


def test_a_hub_refuses_what_that_release_forwards_and_says_what_to_do(old):
    origin = Origin(None, "dev-01", "dev-01")
    export = read_export((old / "forwarded.pb").read_bytes(), "protobuf", origin, READERS)
    assert export.rejected > 20 and export.batch.observations == []
    (message,) = {diagnostic.message for diagnostic in export.batch.diagnostics}
    assert "Upgrade that sidecar" in message
