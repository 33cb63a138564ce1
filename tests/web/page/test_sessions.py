"""The lists of sessions and calls, and one session."""

import csv

import pytest
from playwright.sync_api import expect

from support.browser import drawn
from support.page import (
    SPANNING,
    card_figures,
    column,
    downloaded,
    parameters,
    press,
    tile,
)

pytestmark = pytest.mark.slow


def test_a_session_opens_to_its_calls(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&view=sessions")
    expect(page.locator("tbody tr")).to_have_count(25)
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("Page 2 of")
    page.get_by_label("Project", exact=True).select_option("demo-app")
    page.get_by_role("cell", name="demo-app").click()
    rows = page.get_by_role("table", name="Calls in order").locator("tbody tr")
    expect(rows).to_have_count(5)
    marks = [row.locator(".badge").all_inner_texts() for row in rows.all()]
    assert marks == [[], [], ["Subagent"], ["Compaction", "Conflict"], ["Failed"]]


def test_sorting_finds_the_costliest_session_and_pages_share_a_scale(sidecar, new_page):
    rows = sidecar.product.json("report", "--by", "session", "--unit", "credits")["rows"]
    page = new_page(f"{sidecar.url}/?since=all&view=sessions")
    heading = page.get_by_role("columnheader", name="Credits")
    page.get_by_role("link", name="Tokens").click()
    press(page, "Credits")
    expect(heading).to_have_attribute("aria-sort", "descending")
    expect(page.locator("tbody a").first).to_have_attribute("title", rows[0]["session"])
    page.get_by_role("link", name="Next").click()
    width = drawn(page).locator("tbody .bar > div").first.evaluate("(e) => e.style.width")
    assert float(width[:-1]) == pytest.approx(100 * rows[25]["credits"] / rows[0]["credits"], 1e-3)
    heading.get_by_role("link").click()
    assert column(page, "Credits")[0].strip() == "0.0004"
    saved = csv.DictReader(downloaded(page, "sessions")[1].decode("utf-8-sig").splitlines())
    credits = [row["credits"] for row in saved]
    assert (len(credits), credits[0]) == (len(rows), "0.0004")


def test_sorting_finds_the_largest_call(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&model=spanning")
    page.get_by_role("link", name="Calls", exact=True).click()
    page.get_by_role("link", name="Tokens", exact=True).click()
    assert column(page, "Tokens") == ["31.0K", "30.0K", "20.0K", "10.0K", "5,000"]


def test_going_back_to_the_sessions_keeps_the_page_and_the_order(sidecar, new_page):
    place = {"since": "all", "view": "sessions", "sort": "-calls", "page": "2"}
    page = new_page(f"{sidecar.url}/?since=all&view=sessions&sort=-calls&page=2")
    for way_back in ("← Sessions", "Sessions"):
        drawn(page).locator("tbody a").last.click()
        drawn(page).get_by_role("link", name="Model").click()
        drawn(page).get_by_role("link", name=way_back, exact=True).click()
        expect(page.locator(".pager")).to_contain_text("Page 2 of")
        expect(page.locator("tbody a").last).to_be_in_viewport()
        assert parameters(page) == place


def test_a_session_from_before_the_range_has_its_true_start_and_names_the_rest(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?view=sessions&since=2026-06-22&until=2026-06-22")
    expect(page.locator("tbody .badge")).to_have_text("Part")
    assert column(page, "Started")[0].startswith("Jun 21")
    page.locator("tbody a").click()
    expect(page.locator(".facts")).to_contain_text("StartedJun 21")
    expect(page.locator(".outside")).to_contain_text("2 more calls with 30,000 tokens")
    expect(tile(page, "tokens")).to_contain_text("66,000 tokens")
    page.get_by_role("link", name="Show the whole session").click()
    expect(tile(page, "tokens")).to_contain_text("96,000 tokens")
    expect(page.locator(".outside")).to_have_count(0)


def test_the_context_chart_marks_breaks_and_compactions_and_opens_a_call(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&view=sessions&session={SPANNING[:8]}")
    marks = page.locator(".chart .marker")
    expect(marks).to_have_count(2)
    placed = marks.evaluate_all("(all) => all.map((e) => [e.dataset.marker, e.style.left])")
    assert placed == [["break", "50%"], ["compaction", "70%"]]
    page.locator(".u-over").hover()
    expect(page.locator(".tip")).to_contain_text("after a pause: about 20,000 tokens")
    page.locator(".u-over").click()
    assert card_figures(page)["input"] == "30,000"
