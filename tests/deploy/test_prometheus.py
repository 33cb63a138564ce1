"""The real Prometheus and promtool, with the shipped files and a running hub."""

import re
from pathlib import Path

import pytest

from support import samples
from support.hub import PROXIED, token_for
from support.otlp_backend import listening
from support.product import Product, eventually
from support.prometheus import SHIPPED, promtool, scraping, series, summed
from support.today import MINUTE_AGO, NOON_ZONE

DOCS = (SHIPPED.parents[1] / "docs" / "prometheus.md").read_text(encoding="utf-8")
SETTINGS = f"""
timezone = "{NOON_ZONE}"

users = {{ ana = {{ team = "pay" }} }}
budgets = [
  {{ name = "each", tokens = 1000, period = "day", each = "user" }},
  {{ name = "all", tokens = 5000, period = "day" }},
]
"""


def scrape(sidecar, token):
    return sidecar.request("GET", "/metrics", headers={"Authorization": f"Bearer {token}"})


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("hub"))
    with listening() as upstream:
        product.configure(f'forward = "{upstream.url}"{SETTINGS}')
        reader = token_for(product, "prometheus", "read")
        sending = {user: token_for(product, user) for user in ("ana", "bo")}
        with product.serving() as sidecar:
            for user, tokens in (("ana", 800), ("bo", 100)):
                values = {"model.id": "gpt-4o"}
                span = samples.stream_span(user, tokens, 50, at=MINUTE_AGO, values=values)
                assert sidecar.post(samples.export(span), token=sending[user]).status == 200
            eventually(lambda: len(series(scrape(sidecar, reader).body, "calls")) == 2)
            yield product, sidecar, reader


def test_the_rules_fire_when_they_should():
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_prometheus_scrapes_a_hub_and_a_budget_fires(hub, tmp_path):
    _, sidecar, reader = hub
    with scraping(tmp_path / "prometheus", sidecar, reader) as prometheus:
        assert summed(prometheus.query("buddyledger_tokens"), "team") == {"pay": 850, "": 150}
        (alert,) = eventually(lambda: prometheus.firing("BudgetNearlySpent"))
        assert (alert["budget"], alert["group"]) == ("each", "ana")
        heard = prometheus.query("time() - buddyledger_user_last_contact_timestamp_seconds < 3600")
        assert summed(heard, "user").keys() == {"ana", "bo"}
        (documented,) = re.findall("```promql(.*?)```", DOCS, re.DOTALL)
        change = prometheus.query(documented.replace("credits", "calls"))
        assert summed(change, "team") == {"pay": 1, "": 1}


def test_the_names_are_well_formed_and_are_those_of_the_rules_and_the_docs(hub):
    _, sidecar, reader = hub
    text = scrape(sidecar, reader).body
    promtool("check", "metrics", stdin=text)
    names = set(re.findall(r"^# TYPE buddyledger_(\w+)", text.decode(), re.MULTILINE))
    rules = (SHIPPED / "alerts.yml").read_text(encoding="utf-8")
    assert set(re.findall(r"buddyledger_(\w+)", rules)) <= names
    assert [name for name in names if f"`{name}`" not in DOCS] == []
    counters = re.findall(r"^# TYPE buddyledger_(\w+) counter", text.decode(), re.MULTILINE)
    assert counters == ["items_total", "forward_items_total"]
    assert series(text, "ready") == [({}, 1)] and series(text, "troubles") == [({}, 0)]


def test_a_scrape_shows_what_its_token_may_read(hub):
    product, sidecar, _ = hub
    assert sidecar.request("GET", "/metrics", headers=PROXIED).status == 401
    assert scrape(sidecar, token_for(product, "bo")).status == 403
    text = scrape(sidecar, token_for(product, "bo", "read-own")).body
    assert summed(series(text, "tokens"), "user") == {"bo": 150}
    assert summed(series(text, "budget_used_ratio"), "budget") == {"each": 0.15}
    assert not re.search(rb'"ana"|"pay"|buddyledger_items', text)
