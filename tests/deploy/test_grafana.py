"""The dashboards' own queries, run as the plugin runs them."""

import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

from buddyledger.deploy.grafana.generator.datasource import definitions
from support import samples
from support.grafana import (
    DASHBOARDS,
    FOLDER,
    PLUGIN_DUCKDB,
    Grafana,
    QueryFailed,
    datasource,
    expand,
    tool,
)
from support.product import Product, eventually

pytestmark = pytest.mark.slow

HOUR = 3_600_000
ODD_NAMES = [
    *("it's", 'say "hi"', "x') OR ('1'='1", "$__timeFilter(x)", "${model}", "back\\slash"),
    *("*", "a,b", "模型 一", "%2A", "<img src=x onerror=alert(1)>"),
]
USAGE_COLUMNS = {
    "Tokens": "total_tokens",
    "Calls": "calls",
    "Credits": "credits",
    "Estimated cost": "cost_usd",
    "Cache hit rate": "cache_hit_rate",
}


def over(product):
    return Grafana(product.data / "published")


def column(rows, key, value):
    return {row[key]: row[value] for row in rows}


def assert_same(shown, reported, columns):
    expected = {title: reported[name] for title, name in columns.items()}
    assert {title: shown[title] for title in columns} == pytest.approx(expected, abs=1e-9)


def assert_same_groups(shown, title, reported, name, columns):
    groups = {row[name] or "(unknown)": row for row in reported}
    assert groups and {row[title] for row in shown} == groups.keys()
    for row in shown:
        assert_same(row, groups[row[title]], columns)


def send_until(stop, sidecar):
    """Calls of 100 tokens each, over three months. Returns how many."""
    sent = 0
    while not stop.wait(0.05):
        span = samples.stream_span(sent, 90, 10, at=sent % 3 * 1000 * HOUR)
        assert sidecar.post(samples.export(span)).status == 200
        sent += 1
    return sent


@pytest.fixture(scope="module")
def recorded(filled):
    with over(filled) as grafana:
        yield grafana


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """What the recordings lack: users, teams, odd names, a conflict and skipped records."""
    product = Product(tmp_path_factory.mktemp("mixed"))
    prices = (
        f"[[prices]]\nmodel = {json.dumps(name)}\ninput = 1\noutput = 1\n" for name in ODD_NAMES
    )
    product.configure("".join(prices))
    lines = [
        samples.line("before midnight", 1000, 0, at=8 * HOUR - 1),
        samples.line("after midnight", 2000, 0, at=8 * HOUR),
        samples.line("disputed", 100, 10),
        samples.line("broken", -5, 10),
        *(samples.line(name, n, 0, model=name) for n, name in enumerate(ODD_NAMES, 1)),
    ]
    samples.write_transcript(product.home, lines)
    samples.write_trace(product.home, [samples.generation("alone", 70, 7)], root=".workbuddy")
    exports = [
        samples.export(
            samples.stream_span(name, input_tokens, 0, values={"codebuddy.session_id": name}),
            resource=resource,
        )
        for name, input_tokens, resource in [
            ("disputed", 999, {"userId": "dev-01", "team": "payments"}),
            ("second", 300, {"userId": "dev-02", "team": "payments"}),
            ("third", 500, {"userId": "dev-03"}),
        ]
    ]
    product.run("scan")
    product.run("import", samples.write(product.root / "spans.jsonl", samples.json_lines(exports)))
    with over(product) as grafana:
        yield grafana


def test_the_generated_files_are_current(tmp_path):
    command = [sys.executable, "-m", "deploy.grafana.generator", tmp_path]
    subprocess.run(command, cwd=FOLDER.parent.parent, check=True)

    def generated(folder):
        paths = [*folder.glob("dashboards/*"), *folder.glob("provisioning/datasources/*")]
        return {path.relative_to(folder): path.read_text() for path in paths}

    assert generated(FOLDER) == generated(tmp_path), "run `python -m deploy.grafana.generator`"
    assert definitions(FOLDER / "views.duckdb") == definitions(tmp_path / "views.duckdb")


@pytest.mark.parametrize("name", ["usage", "performance", "team", "reconciliation"])
def test_panels_use_the_provisioned_source_and_fill_the_grid(name):
    panels, variables = DASHBOARDS[name]["panels"], DASHBOARDS[name]["templating"]["list"]
    source = {key: datasource()[key] for key in ("type", "uid")}
    targets = [target for panel in panels for target in panel["targets"]]
    assert all(part["datasource"] == source for part in (*panels, *variables, *targets))
    assert [variable["name"] for variable in variables] == ["product", "model", "project", "user"]
    assert len({p["id"] for p in panels}) == len({p["title"] for p in panels}) == len(targets)
    cells = [
        (box["y"] + down, box["x"] + across)
        for box in (panel["gridPos"] for panel in panels)
        for down in range(box["h"])
        for across in range(box["w"])
    ]
    assert sorted(cells) == [divmod(number, 24) for number in range(len(cells))]


def test_queries_run_on_the_plugins_duckdb(recorded):
    tool("GRAFANA_DUCKDB")
    assert recorded.query("SELECT version() AS v") == [{"v": f"v{PLUGIN_DUCKDB}"}]


def test_usage_equals_the_terminals(recorded, filled):
    shown = recorded.show("usage")
    for name, panel in [
        ("model", "By model"),
        ("product", "By product"),
        ("project", "By project"),
        ("purpose", "By purpose"),
    ]:
        report = filled.json("report", "--by", name)
        assert_same_groups(shown[panel], name.title(), report["rows"], name, USAGE_COLUMNS)
    sessions = filled.json("report", "--by", "session")["rows"]
    assert_same_groups(shown["Top sessions"], "Session", sessions, "session", USAGE_COLUMNS)
    total = report["total"]
    assert_same(shown["Totals"][0], total, USAGE_COLUMNS)
    left_out = {
        "Calls without counts": "calls_without_counts",
        "Calls without credits": "calls_without_credits",
        "Calls without a price": "calls_without_price",
    }
    assert_same(shown["Left out of the totals"][0], total, left_out)
    for panel in ("Tokens by part", "Parts in total"):
        parts = (v for row in shown[panel] for name, v in row.items() if name != "time")
        assert sum(filter(None, parts)) == total["total_tokens"] > 0


def test_reconciliation_equals_the_terminals(recorded, filled):
    columns = {"Calls": "calls", "Plain sum": "claimed_tokens", "Reconciled": "total_tokens"}
    columns |= {"Conflicts": "conflicts", "Calls without counts": "calls_without_counts"}
    shown, coverage = recorded.show("reconciliation"), filled.json("coverage", "--by", "sources")
    (totals,) = shown["Totals"]
    assert_same(totals, coverage["total"], columns)
    assert totals["Double counting avoided"] == totals["Plain sum"] - totals["Reconciled"] > 0
    assert_same_groups(shown["By sources"], "Sources", coverage["rows"], "sources", columns)
    assert sum(row["Calls"] for row in shown["Calls by sources"]) == totals["Calls"]


def test_performance_equals_the_terminals(recorded, filled):
    columns = {"Calls": "calls", "Timed calls": "timed_calls", "Errors": "errors"}
    for title, name in [("First token", "first_token_ms"), ("Tokens/s", "tokens_per_second")]:
        columns |= {f"{title}, {which}": f"{name}_{which}" for which in ("median", "p95")}
    shown, speed = recorded.show("performance"), filled.json("report", "--speed", "--by", "model")
    assert_same(shown["Totals"][0], speed["total"], columns)
    assert_same_groups(shown["By model"], "Model", speed["rows"], "model", columns)
    assert len(shown["Latest errors"]) == speed["total"]["errors"] > 0


def test_team_groups_by_user_and_by_attribute(mixed):
    shown = mixed.show("team")
    unknown = 3000 + sum(range(len(ODD_NAMES) + 1))
    users = {"dev-01": 110, "dev-02": 300, "dev-03": 500, "(unknown)": unknown}
    assert column(shown["By user"], "User", "Tokens") == users
    assert column(shown["Tokens by user"], "series", "Tokens") == users
    teams = {"payments": 410, "(unknown)": unknown + 500}
    assert column(shown["By team"], "Team", "Tokens") == teams
    assert sum(row["Tokens"] for row in shown["By machine"]) == sum(users.values())
    assert shown["Totals"][0]["Users"] == 3


def test_conflicts_uncounted_records_and_diagnostics_show(mixed):
    shown = mixed.show("reconciliation")
    assert column(shown["Latest conflicts"], "User", "Tokens") == {"dev-01": 110}
    assert column(shown["Outside the totals"], "Product", "Tokens") == {"workbuddy": 77}
    assert column(shown["Diagnostics"], "Needs a look", "Records") == {True: 1}


def test_filters_combine_and_unknown_can_be_picked(mixed):
    def tokens(**picked):
        return mixed.show("team", **picked)["Totals"][0]["Tokens"]

    assert tokens(user=["dev-02", "dev-03"]) == 800
    assert tokens(user=["(unknown)", "dev-02"], model=["hy3"]) == 3300
    assert tokens(project=["(unknown)"], product=["codebuddy"]) == 800


@pytest.mark.parametrize("name", DASHBOARDS)
def test_the_filters_reach_every_panel_of_calls(mixed, name):
    shown = mixed.show(name, user=["dev-02"], model=["a,b"])
    for title in shown.keys() - {"Diagnostics"}:
        assert not any(value for row in shown[title] for value in row.values()), title


def test_an_odd_name_selects_its_own_calls(mixed):
    for tokens, name in enumerate(ODD_NAMES, 1):
        shown = mixed.show("usage", model=[name])
        assert column(shown["By model"], "Model", "Tokens") == {name: tokens}


def test_series_beyond_the_largest_are_added_up(mixed):
    shown = mixed.show("usage")
    series = column(shown["Estimated cost by model"], "series", "Estimated cost")
    assert len(shown["By model"]) > len(series) == 11 and series["(others)"] > 0
    total = sum(filter(None, series.values()))
    assert total == pytest.approx(shown["Totals"][0]["Estimated cost"])


def test_days_begin_at_the_viewers_midnight(mixed):
    midnight = datetime(2026, 9, 30, tzinfo=timezone(timedelta(hours=8)))
    day = timedelta(days=1)
    both = mixed.show("team", (midnight - day, midnight + day), user=["(unknown)"], model=["hy3"])
    shown = {row["time"].replace(tzinfo=UTC): row["Tokens"] for row in both["Tokens by user"]}
    assert shown == {midnight - day: 1000, midnight: 2000}
    assert mixed.show("team", (midnight, midnight + day))["Totals"][0]["Tokens"] == 2000
    day_before = midnight - day, midnight - timedelta(milliseconds=1)
    assert (
        mixed.show("team", day_before, model=["hy3"], user=["(unknown)"])["Totals"][0]["Tokens"]
        == 1000
    )


def test_the_manuals_own_panel_runs(mixed):
    manual = (FOLDER.parent.parent / "docs" / "grafana.md").read_text(encoding="utf-8")
    (sql,) = re.findall(r"```sql\n(.*?)```", manual, re.S)
    assert [row["Output"] for row in mixed.query(expand(sql, {"model": "'hy3'"}))] == [10]


@pytest.mark.parametrize("health_checks", [0, 2])
def test_a_viewers_sql_reaches_the_views_and_no_other_file(filled, tmp_path, health_checks):
    with over(filled) as grafana:
        for _ in range(health_checks):
            grafana.check_health()
        for sql in (
            f"SELECT size FROM read_blob('{filled.data}/ledger.duckdb')",
            f"SELECT size FROM read_blob('{filled.data}/published/../ledger.duckdb')",
            f"COPY (SELECT 1) TO '{tmp_path}/calls.csv'",
            f"SET temp_directory = '{tmp_path}'",
            "SET enable_external_access = true",
            "SET default_null_order = 'nulls_first'",
            "CREATE OR REPLACE VIEW calls AS SELECT 1",
            "DROP MACRO latest",
        ):
            with pytest.raises(QueryFailed, match=r"Permission Error|Cannot change|read-only mode"):
                grafana.query(sql)
        (totals,) = grafana.show("usage")["Totals"]
    assert [(totals["Tokens"],)] == filled.rows("SELECT sum(total_tokens) FROM calls")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TEMP VIEW calls AS FROM views.main.calls LIMIT 1",
        "SET VARIABLE files = latest(); CREATE TEMP TABLE calls AS FROM calls LIMIT 1",
        "CREATE TEMP MACRO sum(x) AS max(x)",
        "ATTACH ':memory:' AS other (READ_WRITE)",
    ],
)
def test_what_one_viewer_leaves_behind_gives_the_others_no_false_figure(filled, sql):
    with over(filled) as grafana:
        before = grafana.show("team")
        grafana.query(f"{sql}; SELECT 'done'")
        with pytest.raises(QueryFailed, match="left its own objects"):
            grafana.show("team")
        grafana.check_health()
        assert grafana.show("team")["Totals"][0]["Tokens"] == before["Totals"][0]["Tokens"]


def test_dashboards_start_empty_and_follow_a_writing_sidecar(product):
    product.run("scan")
    with over(product) as grafana:
        for name in DASHBOARDS:
            shown = grafana.show(name)
            assert not any(value for rows in shown.values() for r in rows for value in r.values())
        samples.write_transcript(product.home, [samples.line("first", 90, 10)])
        product.run("scan")
        seen, stop = [], threading.Event()

        def saw_several_generations():
            shown = {name: grafana.show(name) for name in DASHBOARDS}
            (totals,) = shown["usage"]["Totals"]
            assert totals["Tokens"] == 100 * totals["Calls"]
            seen.append(totals["Calls"])
            return len(set(seen)) >= 3

        with product.serving() as sidecar, ThreadPoolExecutor() as threads:
            sending = threads.submit(send_until, stop, sidecar)
            try:
                eventually(saw_several_generations)
            finally:
                stop.set()
        assert seen == sorted(seen)
        assert grafana.show("usage")["Totals"][0]["Calls"] == 1 + sending.result()
