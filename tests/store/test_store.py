import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.app.writer.mailbox import RequestFile, clear_abandoned
from buddyledger.model.fields import DAY_MS
from buddyledger.model.records import Batch
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.usage import usage
from buddyledger.store import migrations
from buddyledger.store.opening import open_ledger
from buddyledger.store.published import folder as published_folder
from buddyledger.store.published import periods
from buddyledger.store.published.reader import open_published
from support.observations import observed
from support.product import Product, eventually
from support.samples import START, export, line, stream_span, write, write_transcript

TOTAL = "SELECT sum(total_tokens) FROM calls"


@pytest.fixture
def stored(product):
    """A call that only the store still knows."""
    path = write_transcript(product.home, [line("a")])
    product.run("scan")
    path.unlink()
    return product


def files(local):
    with open_published(local.settings.published) as db:
        (paths,) = db.execute("SELECT getvariable('files').calls").fetchone()
    return {os.path.basename(path) for path in paths}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_the_data_folder_is_private_even_if_it_was_not(product):
    product.data.mkdir(mode=0o755)
    product.run()
    assert not any(p.stat().st_mode & 0o077 for p in [product.data, *product.data.rglob("*")])


USERS_FILES = ("new.duckdb", "requests/old.txt", "requests/a.request", "published/sales.parquet")


def fill_with_users_files(folder):
    for name in USERS_FILES:
        os.utime(write(folder / name, b"mine"), (0, 0))
    folder.chmod(0o755)


def test_a_folder_with_other_files_is_refused_and_left_as_it_is(product):
    fill_with_users_files(product.data)
    before = sorted(product.data.rglob("*")), product.data.stat().st_mode
    for command in (["report"], ["serve"], ["token", "create", "--user", "a"]):
        assert "did not make" in product.refusal(*command)
    assert (sorted(product.data.rglob("*")), product.data.stat().st_mode) == before


def test_files_of_the_users_beside_a_store_are_never_deleted(local, monkeypatch):
    fill_with_users_files(local.settings.folder)
    mode = local.settings.folder.stat().st_mode
    monkeypatch.setattr(published_folder, "GRACE_SECONDS", -1)
    prepare_folder(local.settings.folder)
    local.pipeline.publish()
    clear_abandoned(local.settings.folder)
    local.close()
    (local.settings.folder / "ledger.duckdb").unlink()
    local.restart()
    assert RequestFile.waiting(local.settings.folder) == []
    assert [(local.settings.folder / name).read_bytes() for name in USERS_FILES] == [b"mine"] * 4
    assert local.settings.folder.stat().st_mode == mode


@pytest.mark.slow
@pytest.mark.parametrize(("recovery", "total"), [("moved", None), ("restored", 110)])
def test_after_a_kill_a_log_that_no_longer_fits_is_set_aside(stored, recovery, total):
    ledger, backup = stored.data / "ledger.duckdb", stored.root / "backup"
    shutil.copy(ledger, backup)
    write_transcript(stored.home, [line("b")])
    stored.run("scan")
    shutil.rmtree(stored.home / ".codebuddy")
    sidecar = stored.start()
    assert sidecar.post(export(stream_span("c", 7, 3))).status == 200
    sidecar.kill()
    log = (stored.data / "ledger.duckdb.wal").read_bytes()
    ledger.rename(stored.data / "broken") if recovery == "moved" else shutil.copy(backup, ledger)
    assert "set aside" in stored.attempt("scan").stderr
    assert stored.rows(TOTAL) == [(total,)]
    assert [path.read_bytes() for path in stored.data.glob("*.aside")] == [log]


def test_exports_are_taken_while_the_manifest_cannot_be_replaced(product):
    # As on Windows while another program has it open.
    obstacle = product.data / "published" / "manifest.json.new"
    with product.serving() as sidecar:
        obstacle.mkdir()
        assert sidecar.post(export(stream_span("a", 7, 3))).status == 200
        eventually(lambda: "Reports are behind" in sidecar.log)
        assert "may be behind" in product.attempt().stderr
        assert sidecar.post(export(stream_span("b", 70, 30))).status == 200
        assert sidecar.request("GET", "/readyz").status == 200
        obstacle.rmdir()
        assert product.rows(TOTAL) == [(110,)]
    assert "Refusing" not in sidecar.log


def test_calls_from_the_future_are_in_no_range_up_to_now(local):
    now = int(time.time() * 1000) - START
    local.pipeline.take(
        Batch([observed("now", at=now), observed("later", 7, at=now + 400 * DAY_MS)])
    )
    local.pipeline.publish()
    next_week = str(datetime.now(UTC).date() + timedelta(7))
    with open_published(local.settings.published) as db:
        for since, tokens in (("7d", 110), ("12h", 110), (None, 127), (next_week, 17)):
            selection = Selection.parse(Preferences(), since)
            assert usage(db, selection).total.total_tokens == tokens


def test_a_newer_store_is_refused_untouched(stored):
    path = stored.data / "ledger.duckdb"
    with duckdb.connect(path) as db:
        db.execute("UPDATE schema_version SET version = version + 1")
    before = path.read_bytes()
    for command in ("scan", "report", "serve"):
        assert "newer buddyledger" in stored.refusal(command)
    assert path.read_bytes() == before


def test_a_store_that_another_program_holds_is_not_called_damaged(stored):
    with duckdb.connect(stored.data / "ledger.duckdb"):
        assert "Another program" in stored.refusal("scan")


def test_a_migration_keeps_the_rows_or_changes_nothing(local, monkeypatch):
    write_transcript(local.home, [line("a")])
    local.scan()
    released, step = migrations.MIGRATIONS, "ALTER TABLE calls ADD COLUMN extra INTEGER DEFAULT 7"
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, step, "SELECT error('failed')"])
    with pytest.raises(duckdb.Error):
        local.restart()
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, step])
    local.restart()
    assert local.rows("SELECT input_tokens, extra FROM calls") == [(100, 7)]


@pytest.mark.parametrize("kept", [0, 100, 20_000])
def test_a_damaged_store_is_reported_and_never_overwritten(stored, kept):
    path = stored.data / "ledger.duckdb"
    damaged = path.read_bytes()[:kept]
    path.write_bytes(damaged)
    assert "backup" in stored.refusal("scan")
    assert "backup" in stored.refusal("serve")
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("pattern", ["calls-*", "manifest.json", "views.sql"])
def test_a_damaged_published_file_is_published_again(stored, pattern):
    (path,) = (stored.data / "published").glob(pattern)
    before = path.stat()
    path.write_bytes(b"\xff" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # As when a disk rots.
    assert stored.rows(TOTAL) == [(110,)]
    with duckdb.connect() as db:
        db.execute((stored.data / "published" / "views.sql").read_text(encoding="utf-8"))
        assert db.execute(TOTAL).fetchall() == [(110,)]


def test_a_backup_restores_anywhere_even_under_an_odd_name(stored, tmp_path):
    other = Product(tmp_path / "it's [a] 备份 day=1")
    other.data.mkdir()
    shutil.copy(stored.data / "ledger.duckdb", other.data)
    assert other.rows(TOTAL) == [(110,)]


def test_only_changed_periods_are_published_and_old_files_go_later(local, monkeypatch):
    monkeypatch.setattr(periods, "MOST_OBSERVATIONS", {2: 0, 3: 0, 4: 0, 7: 2, 9: 2})
    lines = [line("old", at=-60 * DAY_MS), line("a"), line("b", at=-DAY_MS)]
    snapshots = []
    for more in ([], [line("c")]):
        write_transcript(local.home, lines + more)
        local.scan()
        local.pipeline.publish()
        snapshots.append(files(local))
    first, second = snapshots
    assert [name.split(".")[0] for name in first & second] == ["calls-2026-07"]
    assert {name.split(".")[0] for name in second - first} == {
        "calls-2026-09-28",
        "calls-2026-09-29",
    }
    assert {path.name for path in local.settings.published.glob("calls-*")} == first | second
    monkeypatch.setattr(published_folder, "GRACE_SECONDS", -1)
    local.pipeline.publish()
    assert {path.name for path in local.settings.published.glob("calls-*")} == second


def test_calls_with_stray_dates_share_one_file(local):
    month = 30 * DAY_MS
    local.pipeline.take(Batch([observed(n, at=(n - 320) * month) for n in range(1200)]))
    local.pipeline.publish()
    assert len(list(local.settings.published.glob("calls*.parquet"))) == 1
    with open_published(local.settings.published) as db:
        query = "SELECT count(*), year(min(started_at)), year(max(started_at)) FROM calls"
        assert db.execute(query).fetchall() == [(1200, 2000, 2098)]


def test_a_new_call_leaves_the_file_of_the_earlier_days_as_it_is(local, monkeypatch):
    monkeypatch.setattr(periods, "QUIET", 1)
    now = round(time.time() * 1000) - START
    local.pipeline.take(Batch([observed(n, at=now - n * DAY_MS) for n in (2, 3)]))
    local.pipeline.publish()
    earlier = files(local)
    for count in (1, 2):
        local.pipeline.take(Batch([observed(f"new {count}", at=now)]))
        local.pipeline.publish()
        assert earlier < files(local)
        with open_published(local.settings.published) as db:
            assert db.execute("SELECT count(*) FROM calls").fetchall() == [(2 + count,)]


def test_a_ledger_in_duckdbs_usual_row_groups_is_changed_like_any_other(tmp_path):
    open_ledger(tmp_path, 128).close()
    add = "INSERT INTO calls (lookup) FROM range({}, {})"
    with duckdb.connect(tmp_path / "ledger.duckdb") as db:
        db.execute(add.format(0, 200_000))
    inserts = add.format(200_000, 200_001), add.format(200_001, 300_000)
    for statement in (*inserts, "DELETE FROM calls WHERE lookup % 3 = 0"):
        with closing(open_ledger(tmp_path, 128)) as ledger:
            ledger.db.execute(statement)
    with closing(open_ledger(tmp_path, 128)) as ledger:
        found = ledger.db.execute("SELECT lookup FROM calls ORDER BY 1").fetchall()
    assert found == [(n,) for n in range(300_000) if n % 3]


def test_no_arrival_number_returns_after_a_deletion(local):
    local.pipeline.take(Batch([observed("a"), observed("b")]))
    local.ledger.remove_observations(local.ledger.observations_after(1, 1))
    local.pipeline.take(Batch([observed("c")]))
    assert local.rows("SELECT arrival FROM observations ORDER BY 1") == [(1,), (3,)]


def test_readers_see_whole_snapshots_while_the_writer_publishes(local):
    local.pipeline.publish()
    seen, done = [], threading.Event()

    def read():
        with open_published(local.settings.published) as db:
            while not done.is_set():
                query = "SELECT (SELECT count(*) FROM calls), (SELECT count(*) FROM observations)"
                seen.append(db.execute(f"SET VARIABLE files = latest(); {query}").fetchone())

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for n in range(10):
                write_transcript(
                    local.home, [line(f"{n}a"), line(f"{n}b", at=40 * DAY_MS)], f"s{n}"
                )
                local.scan()
                local.pipeline.publish()
        finally:
            done.set()
    for reader in readers:
        reader.result()
    assert len(set(seen)) > 1
    assert all(calls == observations and calls % 2 == 0 for calls, observations in seen)
