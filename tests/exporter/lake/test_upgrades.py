"""A lake whose hubs run different releases of buddyledger and DuckDB. Run `.ci/lake`."""

import subprocess
import sys

import duckdb
import msgspec
import pytest

from buddyledger.exporter.lake import upkeep, views
from buddyledger.exporter.lake.rounds import run
from buddyledger.store.machine import machine_id
from buddyledger.store.published.manifest import MANIFEST, Manifest
from buddyledger.store.published.reader import open_published
from support import first_lake, samples
from support.lake import OLDER_DUCKDB, scanned

pytestmark = pytest.mark.lake

INPUTS = "SELECT input_tokens FROM calls ORDER BY 1"


def with_columns(hub, **values):
    """Rewrites its published calls as a release would that has these columns."""
    folder = hub.data / "published"
    manifest = Manifest.read(folder)
    added = ", ".join(f"{value} AS {name}" for name, value in values.items())
    for key, part in manifest.parts.items():
        if key.startswith("calls-"):
            file = folder / part.name
            with duckdb.connect() as db:
                kept = f"COLUMNS(lambda name: name NOT IN {list(values)})"
                db.execute(f"CREATE TABLE calls AS SELECT {kept}, {added} FROM '{file}'")
                db.execute(f"COPY calls TO '{file}'")
            manifest.parts[key] = msgspec.structs.replace(part, signature=part.signature + added)
    (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))
    return hub


def hub_with(lake, name, *inputs):
    return scanned(lake.product(name), *(samples.line(n, n) for n in inputs))


def key_of(hub):
    with open_published(hub.data / "published") as db:
        return db.execute("SELECT call_key FROM calls").fetchone()[0]


def test_a_lake_of_the_first_release_gains_columns_while_only_some_hubs_are_upgraded(lake):
    first, second = hub_with(lake, "first", *range(1, 31)), hub_with(lake, "second", 30, 31)
    for hub in (first, second):
        first_lake.join(lake, hub)
    every_call = [(n,) for n in range(1, 32)]
    reader = lake.product("reader", "reader")
    for command in (["sql", INPUTS], ["report", "--calls"]):
        assert "Upgrade a hub" in reader.refusal(*command)

    expected = {row["column_name"] for row in first.json("sql", "DESCRIBE calls", "--lake", "")}
    lake.publish(with_columns(first, later="input_tokens * 2"))
    assert expected <= {row[0] for row in reader.rows("DESCRIBE calls")}
    assert len(reader.json("report", "--calls")["rows"]) == 31
    shown = "SELECT input_tokens, later FROM lake.calls ORDER BY 1"
    assert lake.rows(shown) == [(n, 2 * n) for n in range(1, 31)] + [(31, None)]
    lake.publish(with_columns(first, latest="['a']"))
    with lake.writing(first) as db:
        upkeep.tidy(db, machine_id(first.data), grace_seconds=0)
    assert lake.rows("SELECT count(latest), count(*) FROM lake.hub_calls") == [(30, 32)]
    assert lake.rows("SELECT count(latest), count(later) FROM lake.calls") == [(30, 30)]
    assert reader.rows(INPUTS) == every_call


def test_older_views_serve_whatever_needs_no_newer_column(lake, monkeypatch):
    monkeypatch.setattr(views, "VERSION", views.VERSION - 1)
    lake.publish(hub_with(lake, "hub", 1, 2))
    reader = lake.product("reader", "reader")
    assert reader.rows(INPUTS) == [(1,), (2,)]
    assert reader.json("report")["total"]["calls"] == 2
    assert "Upgrade a hub" in reader.refusal("sql", "SELECT later FROM calls")


def test_a_hub_that_goes_back_to_fewer_columns_still_writes(lake):
    hub = with_columns(hub_with(lake, "hub", 1), later="7")
    lake.publish(hub)
    lake.publish(scanned(hub, samples.line(1, 1), samples.line(2, 2)))
    assert lake.rows("SELECT input_tokens, later FROM calls ORDER BY 1") == [(1, None), (2, None)]


def test_local_columns_never_reach_the_lake(lake):
    values = dict.fromkeys(views.LOCAL_COLUMNS, "'~/PRIVATE'")
    new, upgraded = (with_columns(hub_with(lake, name, 1), **values) for name in ("new", "up"))
    first_lake.join(lake, upgraded)
    for hub in (new, upgraded):
        lake.publish(hub)
    assert not {"folder", "tools"} & {row[0] for row in lake.rows("DESCRIBE lake.hub_calls")}
    assert "PRIVATE" not in str(lake.rows("FROM lake.hub_calls"))
    assert lake.rows("SELECT folder, tools FROM calls") == [(None, None)]
    reader = lake.product("reader", "reader")
    assert reader.rows("SELECT tool FROM tool_uses UNION SELECT cause FROM cache_breaks") == []
    found = reader.json("why", "all", "--unit", "tokens")
    assert (found["amount"], found["tools"]) == (11, [])


def test_records_that_one_hub_paired_count_once_also_after_an_old_hub_rewrote_the_views(lake):
    gateway, generation = hub_with(lake, "gateway", 1), hub_with(lake, "generation", 2)
    keys = f"'{key_of(gateway)} {key_of(generation)}'"
    paired = hub_with(lake, "paired", 3)
    with_columns(paired, paired_keys=keys, generation_key=f"'{key_of(generation)}'")
    for hub in (gateway, generation, paired):
        lake.publish(hub)
    assert lake.rows(INPUTS) == [(3,)]
    first_lake.join(lake, hub_with(lake, "old", 4))
    lake.publish(paired)
    assert lake.rows(INPUTS) == [(3,), (4,)]


@pytest.mark.parametrize("as_generation", [False, True])
def test_a_pair_that_two_hubs_name_differently_still_counts(lake, as_generation):
    one, other = hub_with(lake, "one", 1), hub_with(lake, "other", 2)
    one_key, other_key = (f"'{key_of(hub)}'" for hub in (one, other))
    generation = other_key if as_generation else "NULL::VARCHAR"
    lake.publish(with_columns(one, paired_keys=other_key, generation_key=generation))
    lake.publish(with_columns(other, paired_keys=one_key))
    assert len(lake.rows(INPUTS)) == 1


def test_a_hub_leaves_a_later_releases_views_alone(lake, monkeypatch):
    hub = hub_with(lake, "hub", 1)
    with monkeypatch.context() as patch:
        patch.setattr(views, "VERSION", views.VERSION + 1)
        lake.publish(hub)
    snapshots = lake.rows("SELECT count(*) FROM lake.snapshots()")
    lake.publish(hub)
    assert lake.rows("SELECT count(*) FROM lake.snapshots()") == snapshots


def round_on_older_duckdb(lake, hub, first_line=""):
    script = f"""{first_line}
import sys, msgspec
from buddyledger.exporter.lake import rounds
print(rounds.run(msgspec.json.decode(sys.stdin.read(), type=rounds.RoundRequest)).error)
"""
    env = hub.env | {"PYTHONPATH": str(OLDER_DUCKDB)}
    request = msgspec.json.encode(lake.round_request(hub))
    return subprocess.check_output(
        [sys.executable, "-P", "-c", script], input=request, env=env
    ).decode()


def stored_format(lake):
    query = "SELECT value FROM ducklake_metadata WHERE key = 'version'"
    return lake.servers.postgres.psql(f"\\connect {lake.database}\n{query}").split()[-1]


def test_a_duckdb_without_grafanas_format_is_refused_with_the_remedy(lake):
    hub, reader = hub_with(lake, "hub", 1), lake.product("reader", "reader")
    assert 'pip install "duckdb>=1.5.5' in round_on_older_duckdb(lake, hub)
    assert "No hub has published" in reader.refusal("report")
    lake.publish(hub)
    assert stored_format(lake) == "1.0"
    reader.env["PYTHONPATH"] = str(OLDER_DUCKDB)
    assert 'pip install "duckdb>=1.5.5' in reader.refusal("report")


def test_a_lake_in_an_older_format_is_brought_up_whole(lake):
    unchecked = "import buddyledger.exporter.lake.connection as c; c.writing_options = lambda _: ''"
    assert round_on_older_duckdb(lake, hub_with(lake, "old", 1, 2), unchecked).strip() == "None"
    assert stored_format(lake) == "0.3"
    assert "when it next writes" in lake.product("reader", "reader").refusal("report")
    lake.publish(hub_with(lake, "new", 2, 3))
    assert stored_format(lake) == "1.0"
    assert lake.rows(INPUTS) == [(1,), (2,), (3,)]


def test_a_lake_in_a_later_format_is_refused_with_the_remedy(lake):
    hub = hub_with(lake, "hub", 1)
    lake.publish(hub)
    update = "UPDATE ducklake_metadata SET value = '1.1' WHERE key = 'version'"
    lake.servers.postgres.psql(f"\\connect {lake.database}\n{update}")
    assert "Create an empty database" in run(lake.round_request(hub)).error
    assert stored_format(lake) == "1.1"
