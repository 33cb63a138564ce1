import csv
import io
import json
import os
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from buddyledger.internal.text import width_of
from buddyledger.reports.coverage import coverage
from buddyledger.reports.query.periods import cycle_around, read_bound
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.usage import usage
from buddyledger.store.published.reader import open_published
from support import recordings as recorded
from support.samples import START, export, json_lines, line, stream_span, write_transcript

SHANGHAI = ZoneInfo("Asia/Shanghai")


def at(text):
    return int(datetime.fromisoformat(f"{text}Z").timestamp() * 1000) - START


def published(local, lines):
    write_transcript(local.home, lines)
    local.scan()
    local.pipeline.publish()
    return open_published(local.settings.published)


def grouped(db, by, **preferences):
    rows = usage(db, Selection(Preferences(**preferences)), [by]).rows
    return {row.dimensions[by]: row.calls for row in rows}


def test_every_grouping_and_view_has_the_billed_total(filled, recordings):
    billed = sum(sum(counts) for counts in recorded.knowable(recordings).elements())
    selection = Selection(Preferences(attributes=("team",)))
    with open_published(filled.data / "published", ["team"]) as db:
        for by in (*([name] for name in selection.preferences.dimensions), ["model", "day"]):
            for view in (usage, coverage):
                found = view(db, selection, by)
                assert sum(row.total_tokens or 0 for row in found.rows) == billed
                assert (found.total.total_tokens, found.total.calls) == (billed, 135)
    assert f"{billed:,}" in filled.run()
    assert filled.json("--calls", "--limit", 1)["total"]["calls_without_counts"] == 5


def test_days_follow_the_zone_through_a_change_of_the_clocks(local):
    moments = ["2026-10-31T03:59", "2026-11-01T04:00", "2026-11-02T04:59", "2026-11-02T05:00"]
    with published(local, [line(moment, at=at(moment)) for moment in moments]) as db:
        days = grouped(db, "day", timezone="America/New_York")
        assert days == {"2026-10-30": 1, "2026-11-01": 2, "2026-11-02": 1}
        assert grouped(db, "week", timezone="UTC") == {"2026-10-26": 2, "2026-11-02": 2}
        assert next(iter(grouped(db, "hour", timezone="Asia/Kolkata"))) == "2026-10-31 09:00"


def test_the_systems_zone_is_the_default(product):
    write_transcript(product.home, [line("a", at=at("2026-09-29T16:30"))])
    product.env["TZ"] = "Asia/Shanghai"
    assert [row["day"] for row in product.json("--since", "2026-09-30")["rows"]] == ["2026-09-30"]
    assert product.json("--timezone", "UTC", "--since", "2026-09-30")["rows"] == []


def test_a_cycle_day_beyond_a_months_end_falls_on_its_last_day(local):
    days = ["2026-02-27", "2026-02-28", "2026-03-30", "2026-03-31"]
    with published(local, [line(day, at=at(f"{day}T12:00")) for day in days]) as db:
        cycles = grouped(db, "cycle", cycle_day=31, timezone="UTC")
    assert cycles == {"2026-01-31": 1, "2026-02-28": 2, "2026-03-31": 1}
    assert {str(cycle_around(date.fromisoformat(day), 31)[0]) for day in days} == set(cycles)


@pytest.mark.parametrize(
    ("text", "end", "expected"),
    [
        ("7d", False, "2026-09-24T00:00"),
        ("12h", False, "2026-09-29T13:00"),
        ("today", False, "2026-09-30T00:00"),
        ("今天", False, "2026-09-30T00:00"),
        ("昨天", True, "2026-09-30T00:00"),
        ("上周", False, "2026-09-21T00:00"),
        ("上月", False, "2026-08-01T00:00"),
        ("7天", False, "2026-09-24T00:00"),
        ("2026-09-01", True, "2026-09-02T00:00"),
        ("2026-12", True, "2027-01-01T00:00"),
        ("2026-09-01T01:00Z", False, "2026-09-01T09:00"),
    ],
)
def test_bounds_are_on_the_users_calendar(text, end, expected):
    now = datetime(2026, 9, 29, 17, tzinfo=UTC)
    local = datetime.fromisoformat(expected).replace(tzinfo=SHANGHAI)
    assert read_bound(text, SHANGHAI, now, end=end) == local


def test_filters_take_text_as_text_and_empty_as_unknown(product):
    odd = "it's'); --"
    write_transcript(product.home, [line(1, 1, cwd=odd), line(2, 20, cwd=None), line(3, 300)])

    def selected(*flags):
        return product.json(*flags)["total"]["input_tokens"]

    assert selected("--project", odd, "--project", "") == 21
    assert selected("--where", "month=2026-09", "--project", "demo-app") == 300


@pytest.fixture
def named(product):
    projects = ["支付网关", "=cmd|' /C calc'!A0", "\x1b[31mred"]
    usage = {"credit": 1234.5, "prompt_cache_hit_tokens": 10**9}
    lines = [line(n, 2 * 10**9, 10**7, cwd=n.replace("/", ""), usage=usage) for n in projects]
    write_transcript(product.home, lines)
    return product


@pytest.mark.parametrize(
    "flags", ["--by project", "--by day,project,session", "--calls", "--speed", "--unit money"]
)
def test_tables_fit_80_columns_and_carry_no_escape_into_a_pipe(named, flags):
    named.env["COLUMNS"] = "80"
    text = named.run(*flags.split())
    assert max(map(width_of, text.splitlines())) <= 80
    assert "\x1b" not in text


def test_columns_line_up_with_chinese_names(named):
    rows = named.run("--by", "project", "--unit", "credits").splitlines()[:7]
    assert any("支付网关" in row for row in rows)
    assert len({len(row) + 4 * ("支付网关" in row) for row in rows}) == 1


def test_csv_opens_in_excel_and_a_formula_stays_text(named):
    text = named.run("--by", "project", "--format", "csv")
    assert text.startswith("\ufeffproject,")
    assert text.count("\r\n") == 4
    names = {row[0] for row in csv.reader(io.StringIO(text))}
    assert {"支付网关", "'=cmd|' C calc'!A0"} <= names


def test_credits_become_money_only_at_the_users_price(product):
    write_transcript(product.home, [line("a", 10**6, 0, usage={"credit": 10})])
    price = "[[prices]]\ninput = 2\noutput = 2\n"
    product.configure(price)
    assert product.json()["total"]["credits_cost"] is None
    product.configure(f"currency = 'CNY'\ncurrency_rate = 7\ncredit_price = 0.05\n{price}")
    total = product.json()["total"]
    assert (total["cost_usd"], total["cost"], total["credits_cost"]) == (2, 14, 0.5)
    assert "¥14.00" in product.run("--unit", "money")
    assert "2,000,000" in product.run("--unit", "points")


def test_speed_has_medians_and_p95_by_model(product):
    spans = [
        stream_span(n, 9, 100, took=1000 + n, values={"first_token_ms": n}) for n in range(101)
    ]
    product.run("import", stdin=json_lines([export(*spans)]))
    (row,) = product.json("--speed")["rows"]
    assert (row["model"], row["first_token_ms_median"], row["first_token_ms_p95"]) == (
        "hy3",
        50,
        95,
    )
    assert row["tokens_per_second_median"] == 100


def test_without_data_it_says_where_it_looked_and_what_to_do(product):
    text = product.run()
    assert os.path.join("~", ".codebuddy") in text
    assert "buddyledger setup" in text
    assert product.json()["total"]["calls"] == 0


def test_a_repeated_report_needs_no_duckdb_and_misses_no_change(product):
    def reported(*flags):
        done = product.attempt("--format", "json", *flags)
        total = json.loads(done.stdout)["total"]
        return total["input_tokens"], total["cost_points"], "duckdb" in done.stderr

    product.env["PYTHONPROFILEIMPORTTIME"] = "1"
    write_transcript(product.home, [line("a", 1, 0, model="unlisted")])
    assert [reported(), reported()] == [(1, None, True), (1, None, False)]
    write_transcript(product.home, [line("a", 2, 0, model="unlisted")])
    assert reported() == (2, None, True)
    sidecar = product.start()
    sidecar.post(export(stream_span("b", 30, 0, values={"model.id": "unlisted"})))
    sidecar.kill()
    assert reported() == (32, None, True)
    product.configure("[[prices]]\ninput = 2\noutput = 0")
    assert reported() == (32, 64, True)
    saved = product.data / "last-report.json"
    saved.write_bytes(saved.read_bytes().replace(b":32,", b":33,"))
    assert [reported(), reported()] == [(32, 64, True), (32, 64, False)]
    assert reported("--model", "other") == (None, None, True)


@pytest.mark.slow
def test_many_calls_are_listed_whole_and_in_order(product):
    count = 45_000  # More than two stretches of time.
    write_transcript(product.home, [line(n, n + 1, 0, at=n * 1500) for n in range(count)])
    listed = product.json("report", "--calls")
    assert [row["input_tokens"] for row in listed["rows"]] == list(range(1, count + 1))
    assert listed["groups"] == count
    printed = product.run("report", "--calls", "--format", "csv", "--unit", "tokens")
    rows = list(csv.DictReader(printed.splitlines()))
    assert [int(row["input_tokens"]) for row in rows] == list(range(1, count + 1))
    last = product.json("report", "--calls", "--limit", "3000")["rows"]
    assert last == listed["rows"][-3000:]
