"""What a hub forgets leaves the lake's rows at once, and its files after upkeep."""

import shutil
import time

import pytest

from buddyledger.exporter.lake import upkeep
from buddyledger.model.fields import DAY_MS
from buddyledger.store.machine import machine_id
from buddyledger.store.published import periods
from support.lake import BUCKET, scanned
from support.samples import START, line

pytestmark = pytest.mark.lake


def test_one_call_of_thousands_leaves_the_rows_and_the_files(lake, product):
    others = [line(n, at=n) for n in range(3000)]
    lake.publish(scanned(product, *others, line("a", model="secret")))
    product.run("forget", "--model", "secret", "--yes")
    lake.publish(product)
    assert lake.rows("SELECT model, count(*) FROM lake.hub_calls GROUP BY 1") == [("hy3", 3000)]
    with lake.writing(product) as db:
        upkeep.tidy(db, machine_id(product.data), grace_seconds=0)
        files = [f"s3://{BUCKET}/{name}" for name in lake.files() if "own_calls" in name]
        stored = db.execute(f"SELECT DISTINCT model FROM read_parquet({files})").fetchall()
    assert stored == [("hy3",)]
    product.run("forget", "--all", "--yes")
    lake.publish(product)
    assert lake.rows("FROM lake.hub_calls") == []


def test_the_lake_follows_while_the_present_period_is_split_and_joined(lake, product):
    now, busy = round(time.time() * 1000) - START, periods.QUIET + 1
    lines = [line(n, at=now - DAY_MS) for n in range(busy)]
    query = "SELECT model, count(*) FROM lake.hub_calls GROUP BY 1 ORDER BY 1"
    lake.publish(scanned(product, *lines))
    lake.publish(scanned(product, *lines, line("a", at=now, model="new")))
    assert lake.rows(query) == [("hy3", busy), ("new", 1)]
    product.run("forget", "--model", "hy3", "--yes")
    lake.publish(product)
    assert lake.rows(query) == [("new", 1)]


def test_calls_return_to_the_lake_with_a_restored_store(lake, product, tmp_path):
    now, busy = round(time.time() * 1000) - START, periods.QUIET + 1
    lake.publish(scanned(product, *(line(n, at=now - DAY_MS) for n in range(busy))))
    shutil.copy(product.data / "ledger.duckdb", tmp_path / "saved")
    product.run("forget", "--all", "--yes")
    lake.publish(product)
    assert lake.rows("FROM lake.hub_calls") == []
    shutil.copy(tmp_path / "saved", product.data / "ledger.duckdb")
    lake.publish(scanned(product))
    assert lake.rows("SELECT count(*) FROM lake.hub_calls") == [(busy,)]
