"""The range, the filters and the address."""

from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from buddyledger.reports.query.selection import Preferences
from support.browser import drawn, visit
from support.page import PHONE, parameters, press, tile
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


def test_a_click_that_ends_the_typing_of_a_date_still_works(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=2026-09-01&until=2026-09-10&model=by-hand")
    type_date(page, "First day", "09292026")
    # As slow as a hand, so that the new figures arrive while the button is down.
    page.get_by_role("button", name="Points").click(delay=400)
    expect(page.locator("#units [aria-pressed=true]")).to_have_text("Points")
    expect_days(page, "2026-09-29", "2026-09-29")


def test_a_day_that_does_not_exist_is_refused_and_leaves_no_step(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=2026-10-05&until=2026-12-31")
    press(page, "Points")
    page.get_by_role("link", name="Coverage").click()
    type_date(page, "First day", "1131")
    expect(page.locator("#date-trouble")).to_contain_text("first day that you typed does not exist")
    assert parameters(page)["since"] == "2026-10-05"
    page.locator("h1").click()
    expect_days(page, "2026-10-05", "2026-12-31")
    expect(page.locator("#date-trouble")).to_contain_text("does not exist")
    page.go_back()
    expect(page.locator(".tabs [aria-current]")).to_have_text("Overview")
    expect(page.locator("#date-trouble")).to_be_empty()


def test_a_typed_start_leaves_the_end_open(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?view=coverage")
    type_date(page, "First day", [*"09292026", "Enter"])
    assert parameters(page) == {"view": "coverage", "since": "2026-09-29"}


def test_back_skips_a_repeated_click_and_a_closed_card(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?view=calls&model=by-hand&since=7d")
    for _ in range(2):
        press(page, "All time")
    for close in (lambda: press(page, "Close"), lambda: page.keyboard.press("Escape")):
        drawn(page).locator("tbody a").first.click()
        press(page.get_by_role("dialog"), "Points")
        close()
        expect(page.get_by_role("dialog")).to_be_hidden()
    assert parameters(page) == {
        "view": "calls",
        "model": "by-hand",
        "since": "all",
        "unit": "points",
    }
    expect(page.locator("#units [aria-pressed=true]")).to_have_text("Points")
    drawn(page).locator("tbody a").first.click()
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.go_back()
    expect(page.locator("#presets [aria-pressed=true]")).to_have_text("7 days")


def test_typing_in_a_closed_filter_finds_the_name_in_one_step(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=14d&view=coverage")
    model = page.get_by_label("Model", exact=True)
    expect(model).to_contain_text("gemini-2.5-pro")
    model.press_sequentially("gpt", delay=150)
    assert parameters(page)["model"] == "gpt-5"
    expect(page.get_by_label("Add another: Model")).to_be_visible()
    expect(model).to_be_focused()
    page.go_back()
    expect(model).to_have_value("All")


def test_a_filter_takes_several_values(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&model=by-hand")
    page.get_by_label("Add another: Model").select_option("spanning")
    expect(tile(page, "tokens")).to_contain_text("107,990 tokens")
    expect(page.locator("[data-breakdown=model] li a")).to_have_text(["spanning", "by-hand"])
    page.get_by_label("Model", exact=True).select_option("Remove")
    expect(tile(page, "tokens")).to_contain_text("96,000 tokens")


def test_the_calendar_stays_where_it_was_when_a_day_is_tapped(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&model=by-hand", viewport=PHONE)
    earliest = page.locator(".calendar button").first.get_attribute("data-key")
    day = page.locator(f".calendar [data-key='{earliest}']")
    day.scroll_into_view_if_needed()
    place = day.bounding_box()
    day.tap()
    expect(day).to_have_attribute("aria-current", "date")
    expect(day).to_be_in_viewport()
    assert day.bounding_box()["x"] == place["x"]
