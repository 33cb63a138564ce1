"""The overview's budgets."""

import re

import pytest
from playwright.sync_api import expect

from support import samples, today
from support.browser import visit
from support.page import MARKUP

pytestmark = pytest.mark.slow

SETTINGS = f"""
timezone = "{today.NOON_ZONE}"
monthly_credits = 100
budgets = [
  {{ name = '''{MARKUP}''', tokens = 1000, period = "day", each = "user" }},
  {{ name = "everyone", money = 50, period = "month" }},
]
"""


def test_the_budgets_that_apply_are_shown(product, new_page):
    product.configure(SETTINGS)
    own = {"at": today.MINUTE_AGO, "values": {"model.id": "gpt-4o"}}
    with product.serving() as sidecar:
        for user, tokens in (("ana", 1100), ("bo", 150)):
            span = samples.stream_span(user, tokens, 100, **own)
            assert sidecar.post(samples.export(span, resource={"userId": user})).status == 200
        product.run("scan")
        page = new_page(sidecar.url, viewport={"width": 360, "height": 720})
        rows = page.locator(".budgets li")
        expect(rows).to_contain_text([f"{MARKUP} · ana", "250 of 1,000 tokens", "of $50.00"])
        expect(rows.first).to_contain_text("Today · Spent")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        visit(page, f"{sidecar.url}/?user=bo")
        expect(rows).to_contain_text(["25.0%"])
        expect(rows).to_have_count(1)
        expect(page.locator("main")).not_to_contain_text("Credit allowance")


@pytest.mark.parametrize(
    ("locale", "warning"),
    [("en-US", 'No call matches model = "gpt4o". Did you mean gpt-4o?'), ("zh-CN", "没有调用匹配")],
)
def test_a_misspelt_budget_warns(product, new_page, locale, warning):
    product.configure('budgets = [{ money = 5, period = "month", where = { model = "gpt4o" } }]')
    span = samples.stream_span("a", 900, 100, at=today.MINUTE_AGO, values={"model.id": "gpt-4o"})
    with product.serving() as sidecar:
        assert sidecar.post(samples.export(span)).status == 200
        product.run("scan")
        page = new_page(sidecar.url, locale=locale, viewport={"width": 360, "height": 720})
        expect(page.locator(".budgets .warning")).to_contain_text(warning)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_budget_without_a_name_has_a_title_in_the_pages_language(mixed, new_page):
    titles = {
        "zh-CN": ["每周的平台积分", "每个项目每天的 Token · 产品：Codex"],
        "en": ["Credits per week", "Tokens per project per day · Product: Codex"],
    }
    for language, expected in titles.items():
        page = new_page(f"{mixed.url}/?lang={language}")
        names = page.locator(".panel:not([data-panel]) .budgets li bdi:first-child")
        expect(names).to_have_text(expected)


def test_a_subscriptions_windows_say_whether_they_last(mixed, new_page):
    page = new_page(f"{mixed.url}/?since=all")
    rows = page.locator("[data-panel=windows] li")
    expect(rows.locator("bdi")).to_have_text(["Codex · 5 hours", "Codex · 7 days"])
    expect(rows).to_contain_text([re.compile("runs out .*90.0%"), "Lasts at this pace12.0%"])
    page.get_by_label("Product", exact=True).select_option("Claude Code")
    expect(rows).to_have_count(0)
