"""A backup counts its calls as a report does, and checks that no row is missing."""

import pytest

from buddyledger.model.errors import UserError
from buddyledger.model.records import Batch
from buddyledger.store.backup import build_ledger, export_tables
from support.observations import observed


def test_what_is_left_of_a_sessions_total_is_no_call(local, tmp_path):
    total = observed("total", 500, 50, at=9000, session_id="s", grain="session")
    local.pipeline.take(Batch([observed("line", session_id="s"), total]))
    assert local.counts() == [(100, 10), (400, 40)]
    list(export_tables(local.ledger, tmp_path))
    assert build_ledger(tmp_path, tmp_path / "copy.duckdb", 256) == 1


def test_a_table_that_lacks_rows_ends_the_backup(local, tmp_path):
    earlier, later = tmp_path / "earlier", tmp_path / "later"
    for folder in (earlier, later):
        folder.mkdir()
        local.pipeline.take(Batch([observed(folder.name)]))
        list(export_tables(local.ledger, folder))
    (later / "contents.json").replace(earlier / "contents.json")
    with pytest.raises(UserError, match="is not whole"):
        build_ledger(earlier, tmp_path / "copy.duckdb", 256)
