"""The lists of sessions and calls, and one session."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from support.browser import drawn, visit
from support.page import (
    PHONE,
    SPANNING,
    bar_at,
    card_figures,
    column,
    parameters,
    press,
    saved_rows,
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
    credits = [row["credits"] for row in saved_rows(page, "sessions")]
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


def gateway(mixed, new_page, **options):
    """The session in which Claude Code read two large files, and then changed its model."""
    page = new_page(f"{mixed.url}/?since=all&view=sessions&model=glm-4.7", **options)
    page.locator("tbody a").click()
    page.get_by_role("link", name="Show the whole session").click()
    return drawn(page)


def test_the_chart_names_the_result_that_made_the_context_jump(mixed, new_page):
    page = gateway(mixed, new_page)
    plot, position = bar_at(page, 1, 5)
    plot.hover(position=position)
    expect(page.locator(".tip")).to_contain_text("Read’s result added about 35,000 tokens.")
    why = mixed.product.json("why", "--session", parameters(page)["session"], "--unit", "money")
    read = why["tools"][0]
    cells = page.get_by_role("table", name="Tool results").locator("tbody tr").first.locator("td")
    expect(cells).to_have_text(
        ["Read", "2", "35,033", f"¥{read['amount']:.2f}", f"{read['share']:.1%}"]
    )


def test_a_tap_gives_a_cache_breaks_cause_and_cost(mixed, new_page):
    page = gateway(mixed, new_page, viewport=PHONE)
    why = mixed.product.json("why", "--session", parameters(page)["session"], "--unit", "money")
    cost = f"¥{why['cache_breaks'][0]['amount']:.2f} at list prices"
    marked = page.get_by_role("row").filter(has_text="after a change of model")
    expect(marked).to_contain_text(f"Cache breakAbout {cost}")
    plot, position = bar_at(page, 4, 5)
    plot.tap(position=position)
    expect(page.get_by_role("dialog")).to_contain_text(
        "Cache break after a change of model: about 29,500 tokens were sent again, "
        f"which took about {cost}."
    )


def test_a_card_leads_to_its_session_and_lists_name_the_client(mixed, new_page):
    page = new_page(f"{mixed.url}/?since=all&view=calls&model=glm-4.7")
    assert column(page, "Product") == ["Claude Code"]
    page.locator("tbody a").click()
    page.get_by_role("link", name="Open its session").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator(".facts")).to_contain_text("ProductClaude Code")
    visit(page, f"{mixed.url}/?since=all")
    titles = set(page.locator("[data-breakdown=product] li a").all_inner_texts())
    page.get_by_role("link", name="Sessions").click()
    assert set(column(page, "Product")) == titles > {"Claude Code", "Gemini CLI"}


def test_saved_sessions_have_the_starts_on_the_screen_with_their_zone(mixed, new_page):
    page = new_page(f"{mixed.url}/?since=all&view=sessions&model=glm-4.7")
    starts = "SELECT min(started_at) FROM calls WHERE starts_with(model, 'glm-4')"
    ((first,),) = mixed.product.rows(starts)
    start = datetime.fromisoformat(first).astimezone(ZoneInfo("Asia/Shanghai"))
    assert column(page, "Started")[0].endswith(f"{start:%H:%M}")
    for unit in ("Tokens", "Money"):
        press(page, unit)
        (row,) = saved_rows(page, "sessions")
        assert row["started_at"] == f"{start:%Y-%m-%d %H:%M:%S}+08:00" != row["last_call_at"]
    page.get_by_role("link", name="Calls", exact=True).first.click()
    assert saved_rows(drawn(page), "calls")[0]["local_time"] == row["last_call_at"]
