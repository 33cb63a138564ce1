"""`buddyledger mirror`, which keeps the lake's calls in files for Grafana. Run `.ci/lake`."""

import stat
import subprocess

import duckdb
import pytest

from buddyledger.exporter.lake import views
from buddyledger.exporter.lake.mirror import mirror
from buddyledger.model.errors import UserError
from buddyledger.store.published import folder as published
from buddyledger.store.published import periods
from buddyledger.store.published.manifest import MANIFEST, Manifest
from buddyledger.store.published.views import call_views
from support import samples
from support.lake import scanned
from support.product import COMMAND, eventually

pytestmark = pytest.mark.lake

DAY = 86_400_000
INPUTS = "SELECT input_tokens FROM calls ORDER BY 1"


def files_of(folder):
    return {str(folder / name) for name in Manifest.read(folder).tables["calls"]}


def rows(folder, query=INPUTS):
    with duckdb.connect() as db:
        db.execute(call_views(f"read_parquet({sorted(files_of(folder))})"))
        return db.execute(query).fetchall()


def test_it_follows_rivals_and_forgetting_and_rewrites_only_their_periods(
    lake, tmp_path, monkeypatch
):
    def refresh():
        mirror(lake.location("reader"), folder)
        everything = "FROM calls ORDER BY call_id"
        assert rows(folder, everything) == lake.rows(everything)
        return files_of(folder)

    folder = tmp_path / "mirror"
    monkeypatch.setattr(periods, "MOST_OBSERVATIONS", dict.fromkeys(periods.MOST_OBSERVATIONS, 0))
    monkeypatch.setattr(published, "GRACE_SECONDS", -1)
    old = samples.line("old", 5, at=-90 * DAY, sessionId="old")
    first = scanned(lake.product("first"), old, samples.line("a", 100, at=-DAY))
    lake.publish(first)
    before = refresh()
    assert len(before) == 2 and refresh() == before

    # The row that loses is of a day that is otherwise unchanged.
    lake.publish(scanned(lake.product("second"), samples.line("a", 200)))
    assert len(refresh() & before) == 1 and rows(folder) == [(5,), (200,)]

    first.run("forget", "--session", "old", "--yes")
    lake.publish(first)
    assert refresh() == set(map(str, folder.glob("calls*"))) and rows(folder) == [(200,)]


def test_following_waits_for_the_lake_and_outlasts_its_outage(lake, tmp_path):
    folder, log, hub = tmp_path / "mirror", tmp_path / "log", lake.product("hub")
    reader = lake.product("reader", "reader")
    folder.mkdir()
    folder.chmod(0o750)
    with log.open("wb") as output:
        command = [COMMAND, "mirror", folder, "--follow"]
        process = subprocess.Popen(command, env=reader.env, stdout=output, stderr=output)
    try:
        eventually(lambda: "No hub has published" in log.read_text())
        lake.publish(scanned(hub, samples.line("a", 1)))
        eventually(lambda: "is up to date." in log.read_text() and rows(folder) == [(1,)])
        assert "Another" in reader.refusal("mirror", folder)
        with lake.servers.postgres.down():
            eventually(lambda: "cannot be read" in log.read_text())
            assert rows(folder) == [(1,)]
        lake.publish(scanned(hub, samples.line("a", 1), samples.line("b", 2)))
        eventually(lambda: rows(folder) == [(1,), (2,)])
    finally:
        process.terminate()
        process.wait()
    shared = [*folder.glob("*.parquet"), folder / MANIFEST]
    assert {stat.S_IMODE(path.stat().st_mode) for path in shared} == {0o640}
    assert "SECRET" not in log.read_text() and not reader.data.exists()


def test_it_refuses_a_stores_own_folder_no_lake_and_an_older_lake(lake, tmp_path, monkeypatch):
    hub = scanned(lake.product("hub"), samples.line("a"))
    assert "a store's own" in hub.refusal("mirror", hub.data / "published")
    assert "no lake" in hub.refusal("mirror", tmp_path / "mirror", "--lake", "")
    lake.publish(hub)
    monkeypatch.setattr(views, "VERSION", views.VERSION + 1)
    with pytest.raises(UserError, match="Upgrade a hub"):
        mirror(lake.location("reader"), tmp_path / "mirror")
