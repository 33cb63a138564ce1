"""After `forget`, no file in the data folder holds the forgotten calls' bytes."""

import os
import shutil
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from buddyledger.app.sidecar import eraser
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Unwritable, Writer
from buddyledger.app.writer.handlers import carry_out
from buddyledger.model.records import Batch
from buddyledger.store import copying, erasing
from buddyledger.store.ledger import Ledger
from buddyledger.store.tables import forget_queue, inbox
from support.forwarding import Store
from support.local import LocalLedger
from support.observations import observed
from support.product import eventually
from support.samples import START, export, line, stream_span, write_transcript

SECRET = "Zq8~Xv3"  # Too short and odd for compression to change it.
CALLS = [observed("gone", 1, agent=SECRET), *(observed(n, n, at=9000 * n) for n in range(2, 9))]
KEPT = [(n, 10) for n in range(2, 9)]


def holders(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.name for path in files if SECRET.encode() in path.read_bytes())


def forget_the_first(pipeline):
    """As retention does, so that the bytes are still there."""
    pipeline.catch_up()
    pipeline.take(Batch(list(map(msgspec.structs.replace, CALLS))))
    pipeline.publish()
    pipeline.ledger.checkpoint()
    forget_queue.enqueue_before(pipeline.ledger, pipeline.config.policy, START + 1)
    list(carry_out(pipeline, requests.Publish()))


def test_a_kill_at_any_step_loses_nothing_and_the_next_command_erases(local, tmp_path, monkeypatch):
    folder, killed = local.settings.folder, []

    def leaving_copies(function):
        def run(*args):
            killed.append(shutil.copytree(folder, tmp_path / f"killed-{len(killed)}" / "data"))
            function(*args)
            killed.append(shutil.copytree(folder, tmp_path / f"killed-{len(killed)}" / "data"))

        return run

    forget_the_first(local.pipeline)
    assert "ledger.duckdb" in holders(folder) and len(holders(folder)) > 1
    with monkeypatch.context() as patch:
        patch.setattr(copying.Draft, "close", leaving_copies(copying.Draft.close))
        patch.setattr(os, "replace", leaving_copies(os.replace))
        erasing.erase(local.ledger, folder, 128)
    assert holders(folder) == [] and local.counts() == KEPT and len(killed) == 4
    assert not erasing.is_due(local.ledger)
    for copy in killed:
        with Writer(msgspec.structs.replace(local.settings, data_dir=str(copy))) as writer:
            writer.ask(requests.Publish())
        assert holders(copy) == [] and [p.name for p in copy.glob("ledger*")] == ["ledger.duckdb"]
        with closing(LocalLedger(copy.parent)) as reopened:
            assert reopened.counts() == KEPT


def test_what_another_thread_commits_meanwhile_is_kept(tmp_path, monkeypatch):
    store, done, numbers = Store(tmp_path / "store"), threading.Event(), [0]
    forget_the_first(store.pipeline)

    def export_until_done():
        while not done.is_set():
            with store.shared.use() as ledger:
                numbers.append(inbox.put(ledger, numbers[-1], Batch([observed(f"x{numbers[-1]}")])))

    def replace_if_closed(draft, path, replace=os.replace):
        """As on Windows. The one descriptor is `LedgerFile`'s, which has none there."""
        assert [os.path.realpath(fd) for fd in Path("/proc/self/fd").glob("*")].count(str(path)) < 2
        replace(draft, path)

    monkeypatch.setattr(os, "replace", replace_if_closed)
    thread = threading.Thread(target=export_until_done)
    thread.start()
    try:
        eventually(lambda: len(numbers) > 2)
        store.shared.erase()
        before = len(numbers)
        eventually(lambda: len(numbers) > before + 2)
    finally:
        done.set()
        thread.join()
    store.shared.reopen()
    stored = store.shared.main.db.execute("SELECT number FROM inbox ORDER BY 1").fetchall()
    assert stored == [(n,) for n in numbers[1:]]
    store.shared.close()


def test_a_write_before_the_pause_is_kept_in_a_new_table_and_in_one_copied_early(local):
    @contextmanager
    def after_writing():
        local.ledger.db.execute("UPDATE later SET n = 2; INSERT INTO calls FROM calls LIMIT 1")
        yield

    forget_the_first(local.pipeline)
    local.ledger.db.execute("CREATE TABLE later AS SELECT 1 AS n")
    erasing.erase(local.ledger, local.settings.folder, 128, after_writing)
    assert local.rows("FROM later") == [(2,)] and len(local.counts()) == len(KEPT) + 1


def test_a_checkpoint_that_renumbers_the_rows_during_the_copy_loses_none(local):
    db = local.ledger.db

    def execute(sql):
        if sql == "CHECKPOINT draft":  # As another thread's commit may, between two chunks.
            db.execute("CHECKPOINT ledger")
        return db.execute(sql)

    db.execute("CREATE TABLE large AS FROM range(200_000); CHECKPOINT ledger")
    db.execute("DELETE FROM large WHERE range < 100_000 AND range % 10 > 0")
    interrupted = Ledger(SimpleNamespace(execute=execute))
    with copying.draft_for(interrupted, local.settings.folder / "copy", 128) as draft:
        draft.copy(["large"])
        assert local.rows("SELECT max(rowid) < 199_999 FROM large") == [(True,)]
        assert local.rows("SELECT count(*), count(DISTINCT range) FROM draft.large") == [
            (110_000, 110_000)
        ]


def test_a_sidecar_erases_what_retention_forgot_at_most_twice_a_day(tmp_path, monkeypatch):
    store = Store(tmp_path / "store")
    forget_the_first(store.pipeline)
    eraser.Eraser(store.shared).erase_if_due()
    assert holders(store.settings.folder) == []
    forget_queue.enqueue_before(store.shared.main, store.settings.policy, START + 20_000)
    list(carry_out(store.pipeline, requests.Publish()))
    eraser.Eraser(store.shared).erase_if_due()
    assert erasing.is_due(store.shared.main)
    monkeypatch.setattr(eraser, "INTERVAL_SECONDS", 0)
    eraser.Eraser(store.shared).erase_if_due()
    assert not erasing.is_due(store.shared.main)
    store.shared.close()


@pytest.mark.parametrize(
    ("obstacle", "said", "left"),
    [
        ("ledger.duckdb", "Nothing was forgotten", None),
        ("published/manifest.json.new", "will still be carried out", []),
        ("ledger.duckdb.new", "bytes are still in .*\n.*will still be carried out", []),
    ],
)
def test_a_forget_that_fails_says_whether_it_will_be_carried_out(local, obstacle, said, left):
    settings, path = local.settings, local.settings.folder / obstacle
    forget_the_first(local.pipeline)
    local.close()
    path.unlink(missing_ok=True)
    path.mkdir()
    with pytest.raises(Unwritable, match=said), Writer(settings) as writer:
        writer.ask(requests.ForgetAll())
    path.rmdir()
    if left is not None:
        with Writer(settings) as writer:
            writer.ask(requests.Publish())
        local.restart()
        assert local.counts() == left and holders(settings.folder) == []


def test_forget_erases_while_a_sidecar_runs_and_that_goes_on(product):
    transcript = write_transcript(
        product.home, [line("a", 1, cwd=f"/work/{SECRET}", sessionId="own")], "own"
    )
    with product.serving() as sidecar:
        assert sidecar.post(export(stream_span("b", 2, 1, at=9_000_000))).status == 200
        assert product.json()["total"]["calls"] == 2 and holders(product.data)
        transcript.unlink()
        assert "Forgot 1 call." in product.run("forget", "--project", SECRET, "--yes")
        assert holders(product.data) == []
        assert sidecar.post(export(stream_span("c", 3, 1, at=9_900_000))).status == 200
        sidecar.kill()
    assert product.rows("SELECT input_tokens FROM calls ORDER BY 1") == [(2,), (3,)]
