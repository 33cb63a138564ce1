"""A backlog of any size is reconciled a little at a time."""

from buddyledger.model.records import Batch, Diagnostic
from buddyledger.pipeline import pipeline
from buddyledger.store.tables import inbox
from support.observations import observed


def test_one_large_export_is_stored_and_read_in_bounded_parts(local, monkeypatch):
    monkeypatch.setattr(inbox, "RECORDS_A_ROW", 100)
    monkeypatch.setattr(pipeline, "BATCH_RECORDS", 300)
    batch = Batch([observed(n, source="span") for n in range(1050)], [Diagnostic("bad_id", "no")])
    assert inbox.put(local.ledger, 0, batch) == 11
    sizes, oldest = [], inbox.oldest

    def measured(*args):
        found = oldest(*args)
        sizes.append(found and len(found[1]))
        return found

    monkeypatch.setattr(inbox, "oldest", measured)
    local.pipeline.catch_up()
    assert sizes == [301, 300, 300, 150, None]
    assert local.rows("SELECT count(*), (SELECT count(*) FROM inbox) FROM calls") == [(1050, 0)]
    assert local.diagnostics() == [(None, "bad_id")]
