"""A backup is whole, or is plainly none."""

import subprocess
import threading
import time

import pytest

from buddyledger.app.sidecar.tokens import Tokens
from buddyledger.model.records import Batch
from buddyledger.store import backup
from buddyledger.store.tables import inbox
from support.hub import token_for
from support.local import LocalLedger
from support.observations import observed
from support.product import COMMAND, Product, eventually
from support.samples import export, long_id, stream_span

pytestmark = pytest.mark.slow


def test_a_hub_under_load_is_backed_up_after_a_killed_attempt(product, tmp_path):
    token, copy = token_for(product, "alice"), Product(tmp_path / "copy")
    statuses, done = [], threading.Event()

    def send():
        while not done.is_set():
            statuses.append(hub.post(export(stream_span(len(statuses), 9, 1)), token=token).status)

    with product.serving() as hub:
        sender = threading.Thread(target=send)
        sender.start()
        try:
            killed = subprocess.Popen([COMMAND, "backup", copy.data], env=product.env)
            while not any(product.data.glob("staging/*/*.parquet")):
                assert killed.poll() is None
                time.sleep(0.001)
            killed.kill()
            killed.wait()
            assert "did not finish" in copy.refusal("report")
            eventually(lambda: not any(product.data.glob("staging/*/")))
            acknowledged = len(statuses)
            product.run("backup", copy.data)
        finally:
            done.set()
            sender.join()
    assert set(statuses) == {200} and 0 < acknowledged < len(statuses)
    assert {path.name for path in copy.data.iterdir()} == {
        "ledger.duckdb",
        "machine-id",
        "tokens.json",
    }
    assert (copy.data / "machine-id").read_bytes() == (product.data / "machine-id").read_bytes()
    assert Tokens(copy.data).find(f"Bearer {token}").user == "alice"
    restored = sorted(copy.rows("SELECT request_id FROM calls"))
    assert len(restored) >= acknowledged
    assert restored == sorted((long_id(n),) for n in range(len(restored)))
    assert "holds other files" in product.refusal("backup", copy.data)


def test_it_is_of_one_moment_and_has_the_inbox(local, tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "ROWS_A_FILE", 2)
    local.pipeline.catch_up()
    local.pipeline.take(Batch([observed(n, n) for n in range(1, 6)]))
    inbox.put(local.ledger, 0, Batch([observed("waiting", 6)]))
    (tables := tmp_path / "tables").mkdir()
    for number, _ in enumerate(backup.export_tables(local.ledger, tables)):
        if number % 8 == 0:
            local.pipeline.take(Batch([observed(f"meanwhile {number}", 99)]))
            local.rebuild()
    (data := tmp_path / "copy" / "data").mkdir(parents=True)
    backup.build_ledger(tables, data / "ledger.duckdb", 128)
    copy = LocalLedger(tmp_path / "copy")
    columns = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal"
    assert set(copy.rows(columns)) == set(local.rows(columns))
    copy.pipeline.catch_up()
    assert copy.counts() == [(n, 10) for n in range(1, 7)]
    copy.close()


def test_a_folder_without_a_store_makes_no_backup(product, tmp_path):
    assert "no store" in product.refusal("backup", tmp_path / "copy")
    assert not (tmp_path / "copy").exists()
