"""Hubs and readers of one lake, on a real PostgreSQL and a real S3 service. Run `.ci/lake`."""

import shutil
import socket
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from buddyledger.exporter.lake import publisher as lake_publisher
from buddyledger.exporter.lake import sync as lake_sync
from buddyledger.exporter.lake import upkeep as lake_upkeep
from buddyledger.exporter.lake.rounds import Outcome, run
from buddyledger.exporter.lake.views import LOCAL_COLUMNS
from buddyledger.model.errors import UserError
from buddyledger.store.machine import machine_id
from support import lake as support
from support import recordings as recorded
from support import samples
from support.grafana import DASHBOARDS, Grafana
from support.lake import scanned
from support.product import eventually, free_port

pytestmark = pytest.mark.lake

COUNTS = "SELECT input_tokens, output_tokens FROM calls WHERE input_tokens IS NOT NULL ORDER BY ALL"
SECRETS = ("SECRET", support.KEY_ID, support.READER_KEY_ID)
DAY = 86_400_000


@pytest.fixture(scope="module")
def full_lake(servers, filled, tmp_path_factory):
    """Every recording, from one hub. Tests that use it only read."""
    lake = support.Lake(servers, tmp_path_factory.mktemp("full"))
    lake.publish(filled)
    return lake


def counts_in(lake):
    with suppress(UserError):  # Until a hub has created it.
        return Counter(lake.rows(COUNTS))


def test_two_hubs_match_the_ledgers_across_a_postgres_restart(lake, recordings):
    first, second = lake.product("first"), lake.product("second")
    early, late = recordings[:20], recordings[20:]

    def deliver(product, hub, share):
        recorded.copy_files(share, product.home)
        product.run("scan")
        for export in recorded.exports(share):
            assert hub.post(export.read_bytes()).status == 200

    with first.serving() as one, second.serving() as two:
        deliver(first, one, early[:13])
        deliver(second, two, early[7:])
        eventually(lambda: counts_in(lake) == recorded.knowable(early))
        with lake.servers.postgres.down():
            deliver(first, one, late[:12])
            deliver(second, two, late[7:])
            eventually(lambda: all("cannot be written" in hub.log for hub in (one, two)))
            assert one.request("GET", "/readyz").status == one.request("GET", "/").status == 200
            said = first.attempt("doctor").stdout + first.refusal("report")
        eventually(lambda: counts_in(lake) == recorded.knowable(recordings))
    assert "cannot be written" in said and "cannot be read" in said
    assert not any(secret in said + one.log + two.log for secret in SECRETS)

    reader = lake.product("reader", "reader")
    calls = reader.sql("SELECT call_id, input_tokens, output_tokens FROM calls")
    assert recorded.counts(calls) == recorded.knowable(recordings)
    assert len({call["call_id"] for call in calls}) == len(calls)
    assert lake.rows("SELECT count(*) FROM lake.hub_calls")[0][0] > len(calls)
    assert not reader.data.exists()


def test_reports_of_the_lake_equal_those_of_the_store(full_lake, filled):
    reader = full_lake.product("reader", "reader")
    for command in (["report", "--by", "day,model,team"], ["report", "--speed"], ["coverage"]):
        assert reader.json(*command) == filled.json(*command)
    shared = [name for name, *_ in filled.rows("DESCRIBE calls") if name not in LOCAL_COLUMNS]
    everything = f"SELECT COLUMNS({shared}) FROM calls ORDER BY call_id"
    assert reader.sql(everything) == filled.sql(everything)


def test_every_dashboard_shows_the_lakes_mirror_as_it_shows_the_store(full_lake, filled, tmp_path):
    full_lake.product("mirror", "reader").run("mirror", tmp_path / "mirror")
    with Grafana(tmp_path / "mirror") as of_lake, Grafana(filled.data / "published") as of_store:
        of_lake.check_health()
        for dashboard in DASHBOARDS:
            shown, expected = of_lake.show(dashboard), of_store.show(dashboard)
            assert any(shown.values())
            for title, rows in expected.items():
                assert rounded(shown[title]) == rounded(rows), (dashboard, title)
    files = b"".join(path.read_bytes() for path in (tmp_path / "mirror").iterdir())
    assert not any(secret.encode() in files for secret in SECRETS)


def rounded(rows):
    """Sums of floats depend on the order of the rows."""
    return [{k: f"{v:.9g}" if type(v) is float else v for k, v in row.items()} for row in rows]


def test_of_two_hubs_rows_the_better_evidence_stands(lake):
    files = scanned(lake.product("files"), samples.line("a", 100, 10), samples.line("b", 200, 20))
    spans = lake.product("spans")
    export = samples.export(
        samples.stream_span("a"), samples.stream_span("b", 900, 90), samples.stream_span("c", 3, 1)
    )
    spans.run("import", samples.write(spans.root / "spans.json", samples.json_lines([export])))
    for hub in (files, spans):
        lake.publish(hub)
    assert lake.rows("SELECT input_tokens, sources FROM calls ORDER BY 1") == [
        (3, "span"),
        (100, "transcript"),
        (200, "transcript"),
    ]


def test_a_call_that_hubs_time_months_apart_counts_in_one_range(lake):
    for name, at in (("early", 0), ("late", 60 * DAY)):
        lake.publish(scanned(lake.product(name), samples.line("a", at=at)))
    ranges = (f"SELECT 1 FROM calls WHERE started_at {sign} '2026-10-15'" for sign in ("<", ">="))
    assert sum(len(lake.rows(query)) for query in ranges) == 1


def test_a_generation_counts_once_whichever_hub_paired_it(lake):
    alone, paired = lake.product("alone"), lake.product("paired")
    for hub in (alone, paired):
        samples.write_trace(hub.home, [samples.generation("g", 100, 10)])
        hub.run("scan")
        lake.publish(hub)
    assert lake.rows("SELECT sources FROM calls") == [("trace",)]
    lake.publish(scanned(paired, samples.line("a", 100, 10, at=500)))
    assert lake.rows("SELECT sources FROM calls") == [("trace+transcript",)]
    held = lake.rows("SELECT sources FROM lake.hub_calls ORDER BY 1")
    assert held == [("trace",), ("trace+transcript",)]


def test_a_gateways_span_counts_once_whichever_hub_paired_it(lake):
    values = {"gen_ai.operation.name": "chat", "gen_ai.response.id": samples.long_id("gateway")}
    values |= {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}
    export = samples.export(samples.span("chat", "g", values), resource={"service.name": "gateway"})
    alone, paired = lake.product("alone"), lake.product("paired")
    for hub in (alone, scanned(paired, samples.line("a", 100, 10, at=500))):
        hub.run("import", samples.write(hub.root / "spans.json", samples.json_lines([export])))
        lake.publish(hub)
    assert lake.rows("SELECT count(DISTINCT call_id) FROM lake.hub_calls") == [(2,)]
    assert lake.rows("SELECT sources FROM calls") == [("span+transcript",)]


def test_a_turn_that_one_hub_has_covered_is_not_counted_whole(lake, tmp_path):
    samples.write_ide_index(tmp_path / "Data", [samples.ide_request("t", 1000, 100)])
    for name in ("whole", "covered"):
        hub = lake.product(name, ide_roots=tmp_path / "Data")
        turn = {"conversationRequestId": samples.long_id("t")}
        lake.publish(scanned(hub, *[samples.line("a", 300, 30, data=turn)] * (name == "covered")))
    assert lake.rows(COUNTS) == [(300, 30), (700, 70)]


def test_only_changed_rows_are_written_and_a_new_price_is_followed(lake):
    lines = [samples.line(n, 1000, model="house") for n in range(300)]
    hub = scanned(lake.product("hub"), *lines)
    lake.publish(hub)
    lake.publish(scanned(hub, *lines, samples.line(7, 2000, model="house"), samples.line("new")))
    # DuckLake numbers rows as they are written.
    assert lake.rows("SELECT count(*), max(position) + 1 FROM lake.hub_calls") == [(301, 302)]
    snapshots = lake.rows("SELECT count(*) FROM lake.snapshots()")
    lake.publish(hub)
    assert lake.rows("SELECT count(*) FROM lake.snapshots()") == snapshots

    hub.configure("[[prices]]\nmodel = 'house'\ninput = 2\noutput = 0\n")
    hub.run("scan")
    lake.publish(hub)
    priced = "SELECT count(*), sum(cost_points) FROM lake.hub_calls WHERE model = 'house'"
    assert lake.rows(priced) == [(300, 2 * 301_000)]


def test_a_long_past_arrives_whole_over_several_rounds_and_files(lake, monkeypatch):
    lines = [samples.line(n, n + 1, at=n // 2 * DAY) for n in range(80)]
    hub = scanned(lake.product("hub"), *lines)
    monkeypatch.setattr(lake_sync, "CALLS_A_FILE", 25)
    with monkeypatch.context() as patch:
        patch.setattr(lake_sync, "ROUND_SECONDS", -1)
        assert run(lake.round_request(hub, attributes=())) == Outcome(complete=False)
    lake.publish(hub)
    assert lake.rows(COUNTS.replace("calls", "lake.hub_calls")) == [(n + 1, 10) for n in range(80)]
    assert lake.rows("SELECT team FROM lake.calls LIMIT 1") == [(None,)]


@pytest.mark.parametrize("lost", ["ledger.duckdb", "."])
def test_a_hub_that_lost_its_store_keeps_its_history(lake, lost):
    hub = scanned(lake.product("hub"), samples.line("a", 100), samples.line("b", 200))
    lake.publish(hub)
    (shutil.rmtree if lost == "." else Path.unlink)(hub.data / lost)
    lake.publish(scanned(hub))
    export = samples.json_lines([samples.export(samples.stream_span("a"))])
    hub.run("import", samples.write(hub.root / "spans.json", export))
    lake.publish(scanned(hub, samples.line("c", 300)))
    assert lake.rows("SELECT input_tokens FROM calls ORDER BY 1") == [(100,), (200,), (300,)]


def test_upkeep_leaves_the_same_calls_in_one_file(lake):
    hub, lines = lake.product("hub"), []
    for turn in range(3):
        lines += [samples.line(n, 100 + turn) for n in range(turn * 20, turn * 20 + 40)]
        lake.publish(scanned(hub, *lines))
    calls, written = lake.rows("FROM calls ORDER BY call_id"), set(lake.files())
    with lake.writing(hub) as db:
        lake_upkeep.tidy_if_due(db, machine_id(hub.data))
        assert written < set(lake.files()), "a running query may still need them"
        for _ in range(3):
            lake_upkeep.tidy(db, machine_id(hub.data), grace_seconds=0)
    assert len([name for name in lake.files() if "/own_calls/" in name]) == 1
    assert lake.rows("FROM calls ORDER BY call_id") == calls and len(calls) == 80
    assert lake.rows("SELECT count(*) FROM lake.snapshots()") == [(1,)]
    lake.publish(scanned(hub, *lines, samples.line(0, 999)))
    assert lake.rows("SELECT count(*), max(input_tokens) FROM lake.hub_calls") == [(80, 999)]


def test_a_long_write_survives_another_hubs_revisions_and_upkeep(lake):
    slow, busy = (scanned(lake.product(name), samples.line(name)) for name in ("slow", "busy"))
    lake.publish(slow)
    lake.publish(busy)
    with lake.writing(slow) as db:
        db.execute("BEGIN; UPDATE own_calls SET input_tokens = 1")
        lake_sync.note(db, machine_id(slow.data), "diagnostics")
        scanned(busy, samples.line("busy"), samples.line("busy", 200))
        request = msgspec.structs.replace(
            lake.round_request(busy, attributes=("site",)), upkeep=True
        )
        assert run(request) == Outcome(complete=True)
        db.commit()
    shown = lake.rows("SELECT input_tokens, team, site FROM lake.calls ORDER BY 1")
    assert shown == [(1, None, None), (200, None, None)]


def test_diagnostics_arrive_without_their_paths(lake):
    hub = scanned(lake.product("hub"), samples.line("a", -1), samples.line("b", -1))
    lake.publish(hub)
    assert lake.rows("SELECT code, path FROM diagnostics") == [("bad_number", None)] * 2
    with lake.writing(hub) as db:
        assert str(hub.root) not in str(db.execute("FROM own_diagnostics").fetchall())
    lake.publish(scanned(hub, samples.line("a")))
    assert lake.rows("FROM diagnostics") == []


def test_a_stop_publishes_what_is_left(lake, monkeypatch):
    monkeypatch.setattr(lake_publisher, "STOP_SECONDS", 600)
    hub = scanned(lake.product("hub"), samples.line("a", 100, 10))
    publisher = lake_publisher.Publisher(lake.round_request(hub), interval=3600)
    publisher.start()
    eventually(lambda: counts_in(lake))
    scanned(hub, samples.line("b", 200, 20))
    publisher.stop()
    assert lake.rows(COUNTS) == [(100, 10), (200, 20)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_silent_s3_service_holds_up_neither_exports_nor_a_stop(lake):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        hub = lake.product("hub", lake_s3_endpoint=f"http://127.0.0.1:{silent.getsockname()[1]}")
        scanned(hub, *(samples.line(n) for n in range(50)))
        hub.env |= {"AWS_SESSION_TOKEN": "ambient", "AWS_ACCESS_KEY_ID": "ambient"}
        with hub.serving() as running:
            link, _ = silent.accept()
            request = link.recv(65536)
            assert running.post(samples.export(samples.stream_span("a", 1, 1))).status == 200
            children = Path(f"/proc/{running.process.pid}/task").glob("*/children")
            (child,) = " ".join(path.read_text() for path in children).split()
            assert "SECRET" not in Path(f"/proc/{child}/cmdline").read_text()
        link.close()
    assert running.process.returncode == 0 and not Path(f"/proc/{child}").exists()
    assert support.KEY_ID.encode() in request and b"ambient" not in request


def test_sql_can_neither_change_the_lake_nor_select_a_secret(full_lake):
    user = full_lake.product("user")  # With a hub's rights, so that the servers would allow it.
    user.env["AWS_SECRET_ACCESS_KEY"] = "ambient-SECRET"
    for query, reason in {
        "DELETE FROM lake.hub_calls": "only reads",
        "FROM ducklake_delete_orphaned_files('lake', cleanup_all => true)": "cannot call",
        "SELECT (FROM postgres_query('__ducklake_metadata_lake', 'SELECT 1'))": "cannot call",
        "FROM query('FROM duckdb_secrets()')": "cannot call",
        'DESCRIBE FROM system.main."DuckDB_Secrets"()': "cannot call",
        f"FROM '{user.root / 'other.csv'}'": "disabled",
    }.items():
        assert reason in user.refusal("sql", query)
    visible = user.run(
        "sql",
        "SELECT t::VARCHAR FROM pg_settings t UNION ALL SELECT t::VARCHAR FROM duckdb_databases t",
    )
    assert "s3_secret_access_key" in visible and not any(secret in visible for secret in SECRETS)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"lake_password": "wrong-SECRET"}, "password authentication failed"),
        ({"lake_s3_secret": "wrong-SECRET"}, "403"),
        ({"lake_data": "s3://usage/elsewhere"}, "does not match"),
    ],
)
def test_a_refusal_by_a_server_gives_the_cause_and_no_secret(full_lake, changed, cause):
    reader = full_lake.product(next(iter(changed)), "reader", **changed)
    refusal = reader.refusal("sql", "SELECT sum(input_tokens) FROM calls")
    assert cause in refusal and not any(secret in refusal for secret in SECRETS)


def test_proxy_variables_do_not_divert_the_s3_client(full_lake):
    reader = full_lake.product("proxied", "reader")
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        reader.env[name] = f"http://127.0.0.1:{free_port()}"
    assert reader.rows(COUNTS) == full_lake.rows(COUNTS)


def test_a_lake_that_no_hub_has_written_says_so(lake):
    assert "No hub has published" in lake.product("reader", "reader").refusal("report")
