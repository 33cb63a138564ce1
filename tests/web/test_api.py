"""The page's JSON API, on a running sidecar."""

import base64
import time
from datetime import timedelta
from urllib.parse import urlencode

import pytest

from buddyledger.model.errors import UserError
from buddyledger.reports import calls
from buddyledger.reports.breakdowns import breakdown, breakdowns
from buddyledger.reports.parts import parts_of
from buddyledger.reports.query.paging import EVERYTHING, Page
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.store.published.reader import open_published
from buddyledger.web import downloads
from buddyledger.web.parameters import Circumstances, read_parameters
from support import demo, samples
from support.product import Product, eventually

ADDRESSES = (
    "overview",
    "users",
    "findings",
    "download",
    "sessions",
    "calls",
    "coverage",
    "choices",
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("api"))
    product.configure(
        'timezone = "Asia/Shanghai"\ncurrency = "CNY"\ncurrency_rate = 7\nmonthly_credits = 2000'
    )
    demo.fill(product, days=20)
    return product


@pytest.fixture(scope="module")
def sidecar(store):
    with store.serving() as running:
        yield running


def get(sidecar, name, **parameters):
    reply = sidecar.request("GET", f"/api/{name}?{urlencode(parameters, doseq=True)}")
    assert reply.status == 200, reply.body
    return reply.json()


def have_all_of(shown, reported):
    """Whether the page's rows have all the terminal's figures. They may have more."""
    return all(row.items() >= other.items() for row, other in zip(shown, reported, strict=True))


def test_the_overview_equals_the_terminal(store, sidecar):
    page = get(sidecar, "overview", since="14d", product="codebuddy")
    flags = ("report", "--since", "14d", "--product", "codebuddy", "--by")
    days, models = store.json(*flags, "day"), store.json(*flags, "model")
    assert page["total"]["total_tokens"] > 0
    assert have_all_of([page["total"], *page["series"]], [days["total"], *days["rows"]])
    assert have_all_of(page["models"]["rows"], models["rows"])
    assert page["unpriced_models"] == days["unpriced_models"]
    assert page["allowance"]["used"] == days["allowance"]["used"]
    calendar = {day["day"]: day["total_tokens"] for day in page["calendar"]["days"]}
    assert len(calendar) > len(days["rows"])
    assert all(calendar[day["day"]] == day["total_tokens"] for day in days["rows"])


@pytest.mark.parametrize("period", ["day", "hour"])
@pytest.mark.parametrize("filters", [{}, {"purpose": ["subagent", ""]}, {"model": ["absent"]}])
def test_one_pass_gives_what_separate_reports_give(store, period, filters):
    whole = Selection.parse(Preferences("Asia/Kolkata"), "15d", None, filters)
    selection = Selection(whole.preferences, whole.since + timedelta(hours=9.7), None, filters)
    pages = {period: EVERYTHING, "model": Page(2), "project": Page(3, 1)}
    with open_published(store.data / "published") as db:
        apart = {n: breakdown(db, selection, n, page, "credits") for n, page in pages.items()}
        assert breakdowns(db, selection, pages, "credits") == apart


def test_users_equal_the_terminal(store, sidecar):
    page = get(sidecar, "users", since="14d")
    report = store.json("report", "--since", "14d", "--by", "user")
    assert have_all_of([page["total"], *page["rows"]], [report["total"], *report["rows"]])


def test_coverage_equals_the_terminal(store, sidecar):
    page = get(sidecar, "coverage")
    assert page["total"] == store.json("coverage")["total"]
    assert page["total"]["claimed_tokens"] > page["total"]["total_tokens"]
    seen = {row["source"]: (row["calls"], row["alone"]) for row in page["sources"]}
    query = "SELECT count(*), count(*) FILTER (sources = 'span') FROM calls WHERE 'span' IN sources"
    assert [seen["span"]] == store.rows(query)


def test_pages_of_sessions_hold_every_call_once(sidecar):
    first = get(sidecar, "sessions")
    assert first["pages"] > 1
    pages = [get(sidecar, "sessions", page=n)["rows"] for n in range(2, first["pages"] + 2)]
    rows = [row for page in [first["rows"], *pages] for row in page]
    assert len({row["session"] for row in rows}) == len(rows) == first["groups"]
    assert sum(row["total_tokens"] for row in rows) == first["total"]["total_tokens"]
    listed = get(sidecar, "calls", session=rows[3]["session"])["rows"]
    assert sum(call["total_tokens"] or 0 for call in listed) == rows[3]["total_tokens"]
    assert listed == sorted(listed, key=lambda call: call["local_time"])
    assert listed[-1]["local_time"] == rows[3]["last_call_at"]


@pytest.mark.parametrize(
    ("name", "column", "shown"),
    [
        ("sessions", "session", "session"),
        ("sessions", "project", "main_project"),
        ("sessions", "hit", "cache_hit_rate"),
        ("sessions", "start", "started_at"),
        ("calls", "user", "user_id"),
        ("calls", "hit", "cache_hit_rate"),
        ("calls", "speed", "output_tokens_per_second"),
        ("calls", "time", "local_time"),
    ],
)
def test_a_list_sorts_both_ways_with_unknown_last(sidecar, name, column, shown):
    for sign in ("", "-"):
        values = [row[shown] for row in get(sidecar, name, since="7d", sort=sign + column)["rows"]]
        known = sorted((value for value in values if value is not None), reverse=bool(sign))
        assert known
        assert values[: len(known)] == known


def test_a_download_of_too_many_rows_is_refused(store, monkeypatch):
    monkeypatch.setattr(downloads, "MOST_ROWS", 3)
    with open_published(store.data / "published") as db:
        for table in ("calls", "sessions", "day"):
            with pytest.raises(UserError, match="at most 3 rows"):
                downloads.download(db, read_parameters([("table", table)], Circumstances()))


def test_the_parts_of_every_recorded_call_add_up_to_it(filled):
    with open_published(filled.data / "published") as db:
        recorded = calls.list_calls(db, Selection())
        rates = [calls.rate_of(db, call) for call in recorded]
    assert any(call.cost_points for call in recorded)
    for call, rate in zip(recorded, rates, strict=True):
        found = parts_of(call, rate)
        listed = [*found.input.parts, *found.output.parts]
        for part in listed:
            if part.points:
                assert part.tokens * part.rate == pytest.approx(part.points, abs=1e-4)
        for unit, whole in (("tokens", call.total_tokens), ("points", call.cost_points)):
            parts = [getattr(part, unit) for part in listed]
            known = [part for part in parts if part is not None]
            assert (sum(known) if known else None) == pytest.approx(whole, abs=1e-4)


def test_a_filter_takes_several_values_and_unknown(sidecar):
    assert "订单中台" in get(sidecar, "choices")["project"]
    assert get(sidecar, "choices")["user"] == ["", "dev-01"]
    each = [get(sidecar, "sessions", user=user)["total"]["calls"] for user in ("", "dev-01")]
    both = get(sidecar, "sessions", user=["", "dev-01"])["total"]["calls"]
    assert all(each)
    assert sum(each) == both == get(sidecar, "sessions")["total"]["calls"]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("since=soon", "not a date"),
        ("since=2026-02-01&until=2026-01-01", "is empty"),
        ("since=9999-12-30", "years"),
        ("until=0002-01-01", "years"),
        ("since=7d&since=8d", "once"),
        ("page=0", "page number"),
        ("page=" + "9" * 30, "page number"),
        ("unit=euros", "not a unit"),
        ("sql=SELECT+1", "Calls have no 'sql'"),
        ("model%22%3B--=x", "Calls have no"),
    ],
)
def test_a_bad_parameter_is_refused_with_its_cause(sidecar, query, said):
    for name in ADDRESSES:
        reply = sidecar.request("GET", f"/api/{name}?{query}")
        assert (reply.status, reply.json()["code"]) == (400, "bad_request")
        assert said in reply.json()["message"]


@pytest.mark.parametrize("value", ["x')+OR+('1'='1", "%00", "%ff%ed%a0%80"])
def test_a_value_is_only_ever_a_name(sidecar, value):
    reply = sidecar.request("GET", f"/api/sessions?model={value}")
    assert reply.json()["total"]["calls"] == 0
    assert not reply.json()["store_is_empty"]
    assert sidecar.request("GET", f"/api/call?call={value}").status == 404


def test_ranges_at_the_edges_are_answered(sidecar):
    for bounds in ({"until": "1971-01-02"}, {"since": "2999-12-01"}, {"until": "2020-01-01"}):
        assert get(sidecar, "overview", **bounds)["total"]["calls"] == 0
    assert get(sidecar, "overview", since="1971-01-02", until="2999-12-01")["total"]["calls"] > 0


def test_every_response_carries_the_security_policy(sidecar):
    for path in ("/", "/static/main.js", "/api/coverage", "/api/call"):
        headers = sidecar.request("GET", path).headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        assert headers["X-Content-Type-Options"] == "nosniff"


def test_only_the_pages_own_files_are_served(sidecar):
    assert b"MIT" in sidecar.request("GET", "/static/vendor/uPlot.LICENSE.txt").body
    for path in ("/static/../routes.py", "/static/%2e%2e/routes.py", "/static/"):
        assert sidecar.request("GET", path).status == 404


def test_a_foreign_host_header_is_refused(sidecar):
    def status(path, host):
        return sidecar.request("GET", path, headers={"Host": f"{host}:{sidecar.http_port}"}).status

    for path in ("/", "/static/main.js", "/api/coverage"):
        assert status(path, "other.example") == status(path, "127.0.0.1.other.example") == 403
        assert status(path, "localhost") == status(path, "[::1]") == 200


def test_a_response_is_unchanged_until_a_call_is_published_and_tokens_guard_it(product):
    with product.serving() as sidecar:
        eventually(lambda: sidecar.request("GET", "/api/overview").status == 200)
        minute = time.time() // 60
        empty = sidecar.request("GET", "/api/overview")
        assert empty.json()["store_is_empty"]
        held = {"If-None-Match": empty.headers["ETag"]}
        again = sidecar.request("GET", "/api/overview", headers=held)
        # The overview follows the clock, so its tag changes with the minute too.
        assert again.status == 304 or time.time() // 60 != minute
        assert sidecar.request("GET", "/api/overview?model=a", headers=held).status == 200
        sidecar.post(samples.export(samples.stream_span("a", 100, 10)))
        # Not for another tag, since the sender's contact may be published before its call.
        eventually(lambda: get(sidecar, "overview")["total"]["total_tokens"] == 110)
        assert sidecar.request("GET", "/api/overview", headers=held).status == 200

        token = product.run("token", "create", "--user", "dev-01", "--scope", "read").strip()
        login = {"Authorization": "Basic " + base64.b64encode(f"any:{token}".encode()).decode()}
        for path in ("/", "/api/overview"):
            assert sidecar.request("GET", path, headers={"Via": "1.1 proxy"}).status == 401
            assert sidecar.request("GET", path, headers=login).status == 200
