"""The range, the filters and the address."""

from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from buddyledger.reports.query.selection import Preferences
from support.browser import drawn, visit
from support.page import parameters, press, tile
from support.product import eventually

pytestmark = pytest.mark.slow


def test_the_range_and_the_filters_live_in_the_address(sidecar, new_page):
    page = new_page(sidecar.url)
    press(page, "All time")
    page.get_by_label("Model", exact=True).select_option("by-hand")
    expect(tile(page, "tokens")).to_contain_text("11,990 tokens")
    assert parameters(page) == {"since": "all", "model": "by-hand"}
    page.reload()
    expect(tile(page, "tokens")).to_contain_text("11,990 tokens")
    expect(page.get_by_label("Model", exact=True)).to_have_value("by-hand")
    page.go_back()
    expect(page.get_by_label("Model", exact=True)).to_have_value("All")

    visit(page, f"{sidecar.url}/?since=soon")
    expect(page.get_by_role("alert")).to_contain_text("“soon” is not a date")


def test_a_late_response_never_overwrites_a_newer_one(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&model=by-hand")
    # Holds an answer that has fully arrived, which cancelling the request can no longer stop.
    page.evaluate("""() => {
        const real = fetch;
        window.fetch = async (url) => {
            if (!String(url).includes("overview?since=7d")) return real(url);
            const response = await real(url);
            const text = await response.text();
            await new Promise((resolve) => (window.release = resolve));
            return Object.assign(response, { text: async () => text });
        };
    }""")
    press(page, "7 days")
    eventually(lambda: page.evaluate("'release' in window"))
    press(page, "All time")
    expect(tile(drawn(page), "tokens")).to_contain_text("11,990 tokens")
    page.evaluate("() => { release(); return new Promise((done) => setTimeout(done)); }")
    assert "11,990 tokens" in page.inner_text("main")


def type_date(page, label, keys):
    page.get_by_label(label).click(position={"x": 14, "y": 16})
    for key in keys:
        page.keyboard.press(key)


def expect_days(page, first, last):
    expect(drawn(page).get_by_label("First day")).to_have_value(str(first))
    expect(page.get_by_label("Last day")).to_have_value(str(last))


def test_dates_are_typed_key_by_key_and_back_undoes_one_at_a_time(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=2026-12-02&until=2026-12-31")
    type_date(page, "First day", "12212026")
    type_date(page, "Last day", "12272026")
    assert parameters(page) == {"since": "2026-12-21", "until": "2026-12-27"}
    expect_days(page, "2026-12-21", "2026-12-27")
    page.go_back()
    expect_days(page, "2026-12-21", "2026-12-31")
    page.go_back()
    expect_days(page, "2026-12-02", "2026-12-31")
    assert parameters(page) == {"since": "2026-12-02", "until": "2026-12-31"}


def test_a_date_beyond_the_other_moves_it_and_half_a_date_is_dropped(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=2026-09-01&until=2026-09-10&model=by-hand")
    type_date(page, "First day", [*"09292026", "Enter"])
    expect_days(page, "2026-09-29", "2026-09-29")
    expect(tile(page, "tokens")).to_contain_text("11,990 tokens")
    type_date(page, "Last day", ["Backspace"])
    page.locator("h1").click()
    expect_days(page, "2026-09-29", "2026-09-29")


def test_named_ranges_fill_in_their_days(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?view=coverage")
    today = date.fromisoformat(page.get_by_label("Last day").input_value())
    monday, first = today - timedelta(today.weekday()), today.replace(day=1)
    for name, days in {
        "Last week": (monday - timedelta(7), monday - timedelta(1)),
        "Last month": ((first - timedelta(1)).replace(day=1), first - timedelta(1)),
        "This cycle": (first, today),
    }.items():
        press(page, name)
        expect_days(page, *days)
        expect(page.locator("#presets [aria-pressed=true]")).to_have_text(name)


def test_unknown_parameters_are_ignored_and_filters_and_errors_are_translated(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&model=BY-*&utm_source=chat&status=ok&lang=zh-CN")
    expect(tile(page, "tokens")).to_contain_text("11,990 Token")
    assert "utm_source" not in parameters(page)
    expect(page.locator(".filter[data-active] span")).to_have_text(["模型", "状态"])
    expect(page.get_by_label("状态", exact=True).locator(":checked")).to_have_text("成功")
    words = page.evaluate("async () => (await import('/static/locales/zh-CN.js')).default")
    # A session is opened, not filtered by.
    assert {n for n in Preferences().dimensions if f"dimension.{n}" not in words} == {"session"}
    visit(page, f"{sidecar.url}/?since=soon&lang=zh-CN")
    expect(page.get_by_role("alert")).to_have_text("“soon”不是有效的日期。重置")
