"""The ledger or its folder is taken from under a running sidecar."""

import os
import shutil
from contextlib import closing

import pytest

from buddyledger.app.sidecar.shared_ledger import Displaced
from buddyledger.model.records import Batch
from buddyledger.store.tables import inbox
from support.forwarding import Store
from support.local import LocalLedger
from support.observations import observed
from support.product import eventually
from support.samples import export, stream_span

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows refuses while the file is open")


def inputs_in(ledger, root):
    (root / "data").mkdir(parents=True)
    shutil.copy(ledger, root / "data" / "ledger.duckdb")
    with closing(LocalLedger(root)) as local:
        local.pipeline.catch_up()
        return [count for count, _ in local.counts()]


@pytest.mark.parametrize("fate", ["moved", "deleted", "replaced", "overwritten"])
def test_no_export_is_taken_and_both_ledgers_stay_whole(tmp_path, fate):
    store, earlier = Store(tmp_path / "store"), tmp_path / "earlier"
    path = store.settings.folder / "ledger.duckdb"
    store.take(observed("a", 1))
    store.shared.main.checkpoint()
    shutil.copy(path, earlier)
    store.take(observed("b", 2))
    store.shared.main.checkpoint()
    with store.shared.use() as ledger:
        inbox.put(ledger, 0, Batch([observed("only in the log", 3)]))
    match fate:
        case "moved":
            path.rename(path.with_name("ledger.duckdb.moved"))
        case "deleted":
            path.unlink()
        case "replaced":
            earlier.replace(path)
        case "overwritten":
            shutil.copy(earlier, path)
    with pytest.raises(Displaced), store.shared.use():
        pass
    with pytest.raises(Displaced):
        store.shared.reopen()
    store.shared.close()
    if fate != "overwritten":  # Which destroys the file's content.
        (old,) = [*path.parent.glob("*.moved"), *path.parent.glob("*.rescued")]
        assert inputs_in(old, tmp_path / "old") == [1, 2, 3]
    with closing(Store(path.parent).shared) as restarted:
        found = restarted.main.db.execute("SELECT input_tokens FROM calls").fetchall()
    assert found == ([] if fate in ("moved", "deleted") else [(1,)])


def test_a_sidecar_refuses_until_its_ledger_is_back_and_stops_without_its_folder(product):
    path, away = product.data / "ledger.duckdb", product.root / "away"
    with product.serving() as sidecar:
        assert sidecar.post(export(stream_span("a", 1, 1))).status == 200
        path.rename(away)
        assert sidecar.post(export(stream_span("b", 2, 1))).status == 503
        doctor = product.attempt("doctor")
        assert doctor.returncode and "was moved, replaced or deleted" in " ".join(
            doctor.stdout.split()
        )
        away.rename(path)
        eventually(lambda: sidecar.post(export(stream_span("b", 2, 1))).status == 200)
        assert product.rows("SELECT input_tokens FROM calls ORDER BY 1") == [(1,), (2,)]
        shutil.rmtree(product.data)
        assert sidecar.process.wait(60) == 1
    assert "so the sidecar has stopped" in sidecar.log and not product.data.exists()
