"""Languages, themes, phones, and names that are not to be trusted."""

import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from support.browser import drawn, visit
from support.page import LONG_NAMES, MARKUP, PHONE, card_figures, fits_its_width, signed_in, tile

pytestmark = pytest.mark.slow


def test_chinese_follows_the_browser_and_names_points_and_credits_apart(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all", locale="zh-CN")
    expect(page.locator("html")).to_have_attribute("lang", "zh-CN")
    expect(page.locator("#units button")).to_have_text(["Token", "成本积分", "金额", "平台积分"])
    expect(tile(page, "cost")).to_contain_text("成本积分")
    expect(tile(page, "credits")).to_contain_text("平台积分")
    english, chinese = page.evaluate("""() => Promise.all(["en", "zh-CN"].map(
        async (name) => (await import(`/static/locales/${name}.js`)).default))""")
    assert {key: set(re.findall(r"{(\w+)}", text)) for key, text in english.items()} == {
        key: set(re.findall(r"{(\w+)}", text)) for key, text in chinese.items()
    }
    page.get_by_label("语言").select_option("en")
    expect(tile(page, "tokens")).to_contain_text("Total tokens")
    expect(tile(visit(page, f"{sidecar.url}/?since=all"), "tokens")).to_contain_text("Total tokens")


@pytest.mark.parametrize("language", ["en", "zh-CN"])
def test_no_message_has_the_key_of_another(sidecar, language):
    source = sidecar.request("GET", f"/static/locales/{language}.js").body.decode()
    keys = re.findall(r'^  "?([\w.-]+)"?:', source, re.M)
    assert len(keys) > 300 and [key for key, n in Counter(keys).items() if n > 1] == []


def test_hostile_names_show_as_text_everywhere(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=2026-09-29&until=2026-09-29")

    def shown(selector):
        expect(page.locator(selector).first).to_contain_text(MARKUP)
        assert page.locator("img").count() == 1  # The logo.

    shown("main > .notes")
    page.locator("[data-breakdown=project]").get_by_role("link", name=MARKUP).click()
    expect(tile(page, "tokens")).to_contain_text("110 tokens")
    shown("[data-breakdown=model]")
    shown(".filter[data-active] option:checked")
    page.get_by_role("link", name="Sessions").click()
    shown("tbody")
    page.locator("tbody a").click()
    shown(".crumbs h2")
    page.locator("tbody a").click()
    shown("#card-title")
    shown(".card-place")


def test_a_dark_phone_has_every_view_without_sideways_scrolling(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all", viewport=PHONE, color_scheme="dark")

    def brightness():
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour)))

    assert brightness() < 60
    page.get_by_label("Theme").select_option("light")
    assert brightness() > 200
    views = ("overview", "coverage", "calls", "sessions")
    for step in (*(f"[data-key={view}]" for view in views), "tbody a"):
        page.locator(step).first.click()
        assert drawn(page).evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.locator("tbody a").first.click()
    card_figures(page)
    assert page.get_by_role("dialog").evaluate("(e) => e.scrollWidth <= e.clientWidth")


def test_the_sessions_table_fits_a_phone_in_both_languages(sidecar, hub, new_page):
    for server, filters in ((sidecar, [""]), (hub, ["", "&user=dev-01"])):
        page = new_page(server.url, viewport=PHONE)
        for query in (f"lang={name}{more}" for name in ("zh-CN", "en") for more in filters):
            visit(page, f"{server.url}/?since=all&view=sessions&{query}")
            assert page.locator(".scroll").evaluate("(e) => e.scrollWidth - e.clientWidth") == 0


def test_long_names_are_told_apart_on_a_phone(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&project=payments-*", viewport=PHONE)
    is_whole = """(name) => {
        const box = name.closest("td, a").getBoundingClientRect();
        return [...name.getClientRects()].every((line) => line.right <= box.right + 1);
    }"""
    for view in ("overview", "sessions"):
        page.locator(f"[data-key={view}]").tap()
        for name in LONG_NAMES:
            assert drawn(page).locator("main").get_by_text(name).evaluate(is_whole)


def test_every_screen_fits_a_phone_in_chinese(mixed, team, new_page):
    pages = signed_in(new_page, team, "lead", viewport=PHONE), new_page(mixed.url, viewport=PHONE)
    for server, page in zip((team, mixed), pages, strict=True):
        visit(page, f"{server.url}/?since=all&lang=zh-CN&unit=credits")
        page.locator("#findings .panel").wait_for()
        for step in ("[data-key=calls]", "[data-key=sessions]", "tbody a", "tbody a[href*=call]"):
            assert fits_its_width(drawn(page)), page.url
            page.locator(step).first.click()
        card_figures(page)
        assert fits_its_width(page)
